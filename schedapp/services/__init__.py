"""The long-running loops. They drive `engine` and `runner`, and hold no rules of their own."""

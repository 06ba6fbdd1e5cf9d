"""Jobs that run elsewhere. Each due time gets an ordinary run, whose one step waits for a report."""

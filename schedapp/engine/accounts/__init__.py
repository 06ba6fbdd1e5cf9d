"""Users, and the credentials that stand for them."""

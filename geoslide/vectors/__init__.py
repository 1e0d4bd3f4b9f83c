"""Vector files as users have them."""

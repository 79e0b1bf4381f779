"""What the three rule searches share."""

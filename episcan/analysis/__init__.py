"""Work that is built on the methods."""

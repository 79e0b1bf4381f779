"""The part of the CPU's screen that every trait model shares: from a tile to its sets' tables."""

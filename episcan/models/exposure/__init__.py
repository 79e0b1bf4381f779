"""The trait models of a scan that tests each SNP against an exposure."""

"""Joining the follow-ups of several cohorts, without their genotypes."""

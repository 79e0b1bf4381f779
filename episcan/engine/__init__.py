"""Running a job tile by tile."""

"""Work that is built on the methods, such as follow-up, reports and power studies."""

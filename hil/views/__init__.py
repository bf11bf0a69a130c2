"""What people look at: the report, the live page and figures."""

"""What is shown of runs and sets: answers, charts, the report and figures."""

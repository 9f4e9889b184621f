"""The captionlab grader. Data passes one way: upload, worker, judge, report."""

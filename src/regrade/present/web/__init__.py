"""What the report and the review page share: the frame, the stylesheet and the view of a case."""

"""When a request may go: quota, retries, deadlines and the cost cap."""

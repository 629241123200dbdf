"""`delivery: PullRequest`."""

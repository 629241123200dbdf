"""What an attempt may change: patterns, overlap, contracts and policy. No I/O."""

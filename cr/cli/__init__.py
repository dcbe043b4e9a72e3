"""What the commands share: launch, targets in, reports out."""

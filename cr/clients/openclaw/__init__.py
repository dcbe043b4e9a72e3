"""OpenClaw, and pi, whose transcript format it shares."""

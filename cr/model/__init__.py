"""What a transcript holds, in the same terms for every client."""

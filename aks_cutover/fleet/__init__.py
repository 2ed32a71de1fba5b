"""Read-only work over real clusters from a laptop: surveys and snapshots."""

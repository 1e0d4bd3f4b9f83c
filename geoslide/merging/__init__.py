"""From tiles to a scene, and from scenes to a region. No I/O."""

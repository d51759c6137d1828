"""From queued turns to checked operations: at once on a cue, and otherwise in Dream."""

"""Jobs, the heartbeat, paired chats and outgoing messages, as data. The gateway acts on them."""

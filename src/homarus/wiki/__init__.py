"""The wiki: a page for each kind of work, project, person or topic, and sending the right one."""

#!/bin/sh
# Adds the example team to $HOMARUS_HOME, or to ~/.homarus. It replaces nothing that is there.
set -eu
here=$(dirname "$0")
home=${HOMARUS_HOME:-$HOME/.homarus}

for path in "$here"/agents/* "$here"/shared-context/*; do
    if [ -e "$home/${path#"$here"/}" ]; then
        echo "$home/${path#"$here"/} exists already. Set HOMARUS_HOME to try the team elsewhere." >&2
        exit 1
    fi
done

for agent in lead researcher wechat xiaohongshu; do
    homarus agents add "$agent"
    cp "$here/agents/$agent"/*.md "$home/agents/$agent/"
done
cp "$here"/shared-context/*.md "$home/shared-context/"

for file in THESIS.md STYLE-GUIDE.md FEEDBACK-LOG.md; do
    homarus team share "$file" --agent lead
done
homarus team share DAILY-INTEL.md --agent researcher
homarus team share WECHAT-DRAFT.md --agent wechat
homarus team share XIAOHONGSHU-DRAFT.md --agent xiaohongshu

homarus jobs add --agent researcher --cron "0 7 * * *" "Write today's intelligence."
homarus jobs add --agent lead --cron "0 8 * * *" "Have today's drafts written, and review them."

#!/bin/sh
# A worker in plain shell. Start `nextpoint serve`, then run this, in as many terminals as you like.
set -eu

nextpoint create "$(dirname "$0")/bowl.yaml"

while true; do
    # `ask` exits with 3 when the experiment is done.
    point=$(nextpoint ask bowl --template '{trial} {x} {rate}') || { [ $? -eq 3 ] && break; exit 1; }
    set -- $point
    if loss=$(awk -v x="$2" -v rate="$3" 'BEGIN { print (x - 0.5) ^ 2 + log(rate / 0.001) ^ 2 / 10 }'); then
        nextpoint tell bowl "$1" "$loss"
    else
        nextpoint tell bowl "$1" --state failed
    fi
done

nextpoint best bowl

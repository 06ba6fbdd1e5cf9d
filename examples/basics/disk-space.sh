df -P "$1" | awk 'NR == 2 { print $6, "is", $5, "full" }'

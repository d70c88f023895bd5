#!/bin/sh
# The handler of coord-notify.service: turns one event of "coordctl watch leader" into a notification.
set -eu

# Names go into the summary only, since the body may be read as markup.
notify() {
    busctl --user --quiet -- call org.freedesktop.Notifications /org/freedesktop/Notifications \
        org.freedesktop.Notifications Notify 'susssasa{sv}i' coord 0 "$1" "$2" "$3" 0 0 -1
}

case $COORD_EVENT in
no-quorum)
    notify dialog-warning "The cluster's majority is lost" \
        "This host leads nothing and takes no writes. See coordctl status."
    ;;
quorum)
    notify network-server "The cluster's majority is back" ""
    ;;
current | changed)
    # A vacancy is brief unless the majority is lost, and a restart of the daemon repeats the same leader.
    [ -n "$COORD_NAME" ] || exit 0
    seen=$RUNTIME_DIRECTORY/leader
    last=$(cat "$seen" 2>/dev/null) || :
    printf '%s\n' "$COORD_NAME" >"$seen"
    if [ "$last" != "$COORD_NAME" ] && [ "$last$COORD_EVENT" != current ]; then
        notify network-server "$COORD_NAME now leads the cluster" ""
    fi
    ;;
esac

coord-notify.service(8)

# NAME

coord-notify.service - desktop notifications about the cluster

# SYNOPSIS

*systemctl --user enable --now coord-notify.service*

# DESCRIPTION

This user unit raises a notification when another host becomes the leader, when
this host loses the majority, and when it has the majority again. It is off by
default, needs no privilege, and starts and stops with the graphical session.

# SEE ALSO

*coordctl*(1)

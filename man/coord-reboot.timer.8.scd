coord-reboot.timer(8)

# NAME

coord-reboot.timer - reboot the hosts of a cluster in turn

# SYNOPSIS

*systemctl enable --now coord-reboot.timer*

*coordctl reboot* [*--group*=_NAME_] [*--slots*=_N_] [*--window*=_SPAN_]

# DESCRIPTION

The timer is off by default. Every quarter of an hour it starts
_coord-reboot.service_, which runs *coordctl reboot* if _/run/reboot-required_
exists. *systemctl status coord-reboot* says what that is waiting for, and
stopping the timer ends the wait.

A host reboots when all of these hold:

- The window is open.
- It has a slot of its group: a persistent hold on the lock
  *coord.reboot.*_NAME_.
- It is no voter, or a majority of the voters is online without it and without
  all that have a slot, in whatever group. This is decided after the slot was
  taken, so hosts that ask at the same moment see each other.

A witness takes turns like any voter. With fewer than three hosts a voter can
never be spared, and the command fails at once. Only the cluster of
_coord.service_ is considered, not those of _coord@.service_.

# SETTINGS

Set these with *Environment=* in *systemctl edit coord-reboot.service*. They are
the options of *coordctl reboot*.

*GROUP=*
	Hosts take turns with those of the same group. The default is *default*.

*SLOTS=*
	How many of the group may be down at once; by default 1. All its hosts must
	give the same number.

*WINDOW=*
	When a reboot may begin, in local time: *02:00-05:00*, *Sat,Sun 22:00-04:00*,
	*Mon..Fri 01:00-02:00*. The days are those on which the window opens. The
	default is *00:00-24:00*.

# AFTER THE REBOOT

_coord-reboot-finish.service_ frees the slot once _multi-user.target_ and
_boot-complete.target_ are reached, and the daemon has caught up with the
majority and can write to its disk. It needs no enabling. To add a health check,
give a *Type=oneshot* service *Before=boot-complete.target* and
*RequiredBy=boot-complete.target*.

A host that fails a check, or never comes back, keeps its slot, so a bad upgrade
goes no further. *coordctl holds* shows the slot, and waiting hosts name it.

*systemctl start coord-reboot-finish*
	On that host, runs the checks again and frees the slot.

*coordctl break coord.reboot.*_NAME_ [*--hold*=_ID_]
	On any host, frees the slot. Voters still wait while the majority needs them.

# SEE ALSO

*coordctl*(1), *systemd.special*(7)

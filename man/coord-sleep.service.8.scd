coord-sleep.service(8)

# NAME

coord-sleep.service - hand over the lead and singleton units before a suspend

# DESCRIPTION

Before the host suspends or hibernates, _coord-sleep.service_ runs *coordctl
drain --sleep*, and waits up to 30 seconds for the units to stop. Afterwards
_coord-wake.service_ runs *coordctl undrain --sleep*, which waits until the host
is online again. It also runs at boot, if the host lost power in its sleep.

Neither needs enabling. *systemctl mask coord-sleep.service* turns them off.

A host that an administrator has drained stays drained, whether *coordctl drain*
came before the suspend or during it. For that, a sleeping host holds the lock
*coord.sleep.*_ID_, which *coordctl drain* breaks. A program that calls *Drain* on
the bus for a sleeping host must break that lock itself.

The suspend is never prevented. A command under a lock, and a unit that has not
stopped in time, sleep with the host and are killed when it wakes. Only the
cluster of _coord.service_ is told, not those of _coord@.service_.

# SEE ALSO

*coordctl*(1), *systemd-suspend.service*(8)

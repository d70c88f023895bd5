coord-units(7)

# NAME

coord-units, coord-leader.target, coord-guard@.service, coord-tick@.service - services and timers that run on one host of a cluster

# SYNOPSIS

*coordctl unit enable* [*--now*] [*--election*=_NAME_] [*--leader*] _UNIT_...

_coord-leader.target_

# SERVICES

After *coordctl unit enable*, a service runs on one of the hosts where it is so
enabled; the others are standbys. Its processes are dead before it starts
elsewhere. Its own unit file is not changed. It needs cgroup v2 and Linux 5.14.

[[ *When*
:[ *Then*
|  *systemctl start* on a standby
:  It succeeds and runs nothing. *systemctl status* says where the service runs.
|  *systemctl restart* or *reload*
:  The host keeps the hold, and the token stays.
|  *systemctl stop*
:  The service moves away, and this host is no standby until *systemctl start*
   or the next boot.
|  *coordctl unit move*, *drain*, or a shutdown
:  The service has its full *TimeoutStopSec=*, and then starts elsewhere.
|  The service fails or exits, or *Restart=* starts it three times with less than
   a minute between
:  It moves. The host stands by again after a second, which doubles up to 30
   seconds while the failures go on.
|  The lease runs out, or the hold is broken
:  systemd stops the service. After 85% of the stop allowance all its processes
   are killed, those of *ExecStop=* too.
|  The guard is killed or hangs
:  The processes are killed without warning.
|  systemd reloads, or the bus restarts, or the daemon does within the lease
:  The service runs on.

Services with the same *--election* share one hold, so each of these events
moves them all. Their own *After=* and *Before=* order them. Enable the same
services with the same options on each host: one that stands in two elections
runs twice. *unit enable* refuses an election that differs from one in which
another host has queued with that service. To change it, first disable the
service on every host.

With *--leader*, a host stands in the election only while it leads the cluster.
Losing the lead is a planned move. A restart of the daemon gives up the lead.

The service gets *$COORD_TOKEN* and *$COORD_HOLD* as described in *coordctl*(1),
and *$COORD_INSTANCE* if it was enabled with *--instance*.

These are refused: *Type=oneshot* without *RemainAfterExit=yes*, a timer's job,
*RefuseManualStart=*, *RefuseManualStop=*, and a service that is ordered before
_network.target_ or _basic.target_. A host can stand in 100 elections.

# THE LEADER'S TARGET

_coord-leader.target_ is active on the leader of the default instance, and
cannot be started elsewhere. A unit follows it with:

```
[Unit]
BindsTo=coord-leader.target
After=coord-leader.target

[Install]
WantedBy=coord-leader.target
```

With *WantedBy=* alone, systemd would never stop it. Nothing kills such a unit
when the leader is cut off, so one that stops slowly can overlap with the next.
Use *coordctl unit enable --leader* where that matters.

*ExecCondition=coordctl is-leader* skips a start on other hosts, and does
nothing once the unit runs.

# TIMERS

After *coordctl unit enable* _NAME_.timer, each *OnCalendar=* instant starts the
timer's service at most once in the cluster, on the host whose timer fires
first. A timer that fires late counts for the last instant that has passed, so
*AccuracySec=*, *RandomizedDelaySec=* and *Persistent=* add no runs.

- A tick is skipped while an earlier run is still going, on any host.
- A drained host or a witness takes no tick.
- A host waits 20 seconds for a majority, and then fails the start.
- A tick is used up even if the job then fails, its host dies, or a condition of
  its own skips it.
- *systemctl start* of the service runs it at once and uses up no tick. It fails
  if a run is going.

The job is guarded like a service, with a lease of 10 seconds and an allowance
of 5. *coordctl unit list* shows the last run's host, time and result: systemd's
*Result*, or _skipped_, _lost_ or, if the host could record none, _unknown_.

Give each host the same time zone, or name one in *OnCalendar=*: otherwise their
instants differ. Only a tick later than the last one is taken. If a wrong clock
has taken one in the future, mend it and run *coordctl delete
/coord.timer/*_NAME_.

These are refused: *OnBootSec=* and the other monotonic settings,
*OnClockChange=*, *OnTimezoneChange=*, fractions of a second, and a job that has
*Restart=*, *RemainAfterExit=yes* or a second trigger.

# LIMITS

- Only the processes in the service's cgroup are guarded. Those that *KillMode=*
  spares are killed too. A mount or another lasting effect is not undone for a
  host that is cut off, unless *ExecStop=* does so in time.
- Units that the service wants or requires start on a standby too, if the
  service is started there. So does a socket that activates it.
- While the bus is down, a planned move waits, and a lost hold ends in SIGKILL
  without SIGTERM.
- A host that is frozen as a whole runs on for a moment when it thaws. Fence its
  writes with the token.
- Disable the units before removing coord. They cannot start without it.

# FILES AND UNITS

_NAME_ is the argument of *--election*, or the unit's name without its suffix.

_/etc/systemd/system/SERVICE.d/50-coord.conf_
	The drop-in. It binds the service to its guard, and lets it start only while
	a file in _/run/coordctl/_ exists. A timer's job removes that file as it
	starts. The section *[X-Coord]* has the options of *unit enable*.

_coord-guard@NAME.service_
	Stands in the election *coord.unit.*_NAME_, and starts and stops the services.
	It is wanted by _multi-user.target_, and never delays the boot.

_coord-candidate@SERVICE.target_
	Is active unless the administrator has stopped the service on this host.

_coord-tick@NAME.service_
	Takes the lock *coord.timer.*_NAME_, claims the tick in the key
	*/coord.timer/*_NAME_, and guards the job.

_coord-leader.service_
	The service behind _coord-leader.target_. To do without both, mask
	_coord-guard@coord-leader.service_.

*coordctl once* has the lock *once.*_NAME_ and the key */once/*_NAME_, which the
group *coord* may change. If _NAME_ starts with "coord.", they are
*coord.once.*_NAME_ and */coord.once/*_NAME_, and need *org.coord.manage*.

# SEE ALSO

*coordctl*(1), *systemd.service*(5), *systemd.timer*(5)

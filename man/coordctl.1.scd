coordctl(1)

# NAME

coordctl - leadership, locks, counters and keys shared by the hosts of a LAN

# SYNOPSIS

*coordctl* [_OPTION_...] [_VERB_] [_ARGUMENT_...] [*--* _CMD_...]

# DESCRIPTION

*coordctl* talks to *coordd*(8) on the system bus of this host. Any user may
read and watch. Changes are open to root, to the group *coord* and to whoever
has the object's password; polkit decides about the rest, and may ask for a
password on the terminal.

Options may stand anywhere before _CMD_. A _TIME_ is written as in
*systemd.time*(7); a bare number is seconds. An argument that starts with a
dash, other than a negative number, goes after *--*; if there is a _CMD_ as
well, a second *--* comes before that.

# CLUSTER

*status*
	Shows the cluster as this host sees it, and warns if the loss of one host
	would stop it. This is the default verb. It works, and succeeds, without a
	majority.

*members*
	Lists the hosts with their addresses, roles, states and IDs.

*leader* [_ELECTION_]
	Prints the name of the host that leads the cluster, or that has won
	_ELECTION_, as confirmed by a majority. Exits with 1 if there is none.

*is-leader*
	Exits with 0 if this host leads, and with 1 if not. The answer can be out of
	date by the time it is used: to keep work on one host, use *elect*.

*wait online* [*--timeout*=_TIME_]++
*wait leader* [*--timeout*=_TIME_] [*--local*]
	Waits until this host serves, or until it knows a leader; with *--local*,
	until it is the leader. The daemon need not be running yet. At the timeout
	it exits with 1, or with 69 if there is no daemon.

# ADMINISTRATION

A _HOST_ is a member's name or ID. These verbs need the polkit action
*org.coord.manage*, except for *key generate*.

*init*
	Founds a cluster of this host alone and prints its key. On a member it only
	prints the key.

*join* [*--peer*=_HOST_]...
	Reads the cluster key from standard input, or asks for it without echo, and
	returns once this host serves. On a member of that cluster it does nothing.
	*--peer* gives the name or address of a member, with *:*_PORT_ if need be,
	for networks without multicast.

	*init* and *join* wait up to 10 seconds for the daemon to start.

*leave*++
*remove* _HOST_
	Takes this host, or another, out of the cluster. It loses its holds and
	forgets the key and its copy of the data. When the last host leaves, the
	data is gone. Both ask first; without a terminal they need *--yes*.
	*leave* returns once the host is out: its holds have ended, and the others
	have a majority without it. After 20 seconds it exits with 75, and the host
	goes on leaving. *leave --force* is for a host that cannot reach its cluster: it forgets
	without telling the others, who must *remove* it.

*transfer* _HOST_
	Hands the lead to _HOST_.

*drain* [_HOST_] [*--timeout*=_TIME_] [*--no-block*]++
*undrain* [_HOST_]
	Moves the lead, singleton units and all other elections away from a host, by
	default this one, and keeps them away until *undrain*, also across reboots. A
	unit that no other host can run stays stopped. Locks are not affected.

	*drain* returns once they have all stopped, and names those that take long.
	At the timeout it exits with 1, and the host stays drained. *--no-block*
	returns at once. With *--sleep*, both verbs are the hooks that
	*coord-sleep.service*(8) describes.

*reboot* [*--group*=_NAME_] [*--slots*=_N_] [*--window*=_SPAN_] [*-n*] [*-w* _TIME_]
	Waits until a slot of the group is free, the window is open and the majority
	can spare this host, and then runs *systemctl reboot*. With *-n* or *-w* it
	gives up with 1 and says what is in the way. It is for root, and asks first;
	without a terminal it needs *--yes*. The slot is freed by *reboot --finish*,
	which runs by itself after the boot. See *coord-reboot.timer*(8).

*key generate*
	Prints a new cluster key, to be put in _/etc/coord/key_ on each host. It
	needs no daemon.

*key show*
	Prints the key of this cluster.

*key rotate*
	Replaces the key on all hosts while they serve, and prints the new one. A
	host that was removed cannot return after that. While a member is offline
	the old key stays in force, and the verb names the member and exits with 1;
	*--force* shuts it out instead. Update any _/etc/coord/key_ yourself.

*backup* [*--stale*] _FILE_
	Saves the keys, counters and password hashes as of one instant, while the
	cluster serves. Holds, ephemeral keys, members and the cluster key are left
	out. _FILE_ is replaced only by a whole backup; *-* is standard output.
	*--stale* saves this host's copy even without a majority.

*restore* _FILE_++
*recover*
	Make this host the only member of a new cluster, with a backup's data or
	with its own. Every hold ends, and tokens, revisions and IDs jump forward.
	Both ask first, and refuse while other hosts have a majority with this one.
	Keep the daemons of the other hosts stopped, or they may carry on as a second
	cluster. Start one, run *leave --force* and *join* there, and go on to the next.
	A damaged backup is refused, and so is another cluster's unless
	this one is empty, as it is after *init*.

*doctor*
	Lists what is wrong and how to fix it, and exits with 1 if anything is. It
	needs no majority.

*metrics*
	Prints this host's status in Prometheus's text format.

# LOCKS AND ELECTIONS

*lock* [_OPTION_...] _LOCK_ *--* _CMD_...
	Waits for the lock, first come, first served, runs _CMD_ and releases the
	lock. The options follow *flock*(1), and as there *--* may be left out.
	Taking a lock under itself fails at once.

*elect* [_OPTION_...] _ELECTION_ *--* _CMD_...
	Stands as a candidate and runs _CMD_ once it has won. When the host is
	drained or the election is moved, _CMD_ gets SIGTERM and may take as long as
	it needs to stop; *elect* then exits with 76. To stand again, run it from a
	loop or from a service with *Restart=always*.

*holds* [_NAME_] [*--kind*=*lock*|*election*|*key*|*leader*] [*--stale*]
	Lists who holds and who waits, in order: host, user, PID, program and since
	when. The program's arguments are not published.

*break* _NAME_ [*--kind*=*lock*|*election*] [*--hold*=_ID_]
	Revokes the holders of a lock or election, or only the hold that *holds*
	shows with that _ID_. A successor starts once they have stopped or had their
	time to. It needs *org.coord.override*, and on a terminal it asks first.

These options are for *lock* and *elect*:

*-n*, *--nonblock*, *--nb*
	Fail rather than wait.

*-w*, *--timeout*=_TIME_, *--wait*=_TIME_
	Wait no longer than this. The default is to wait for ever. A waiter that
	loses its place, because its host was cut off or its daemon restarted, queues
	again as soon as it can.

*-E*, *--conflict-exit-code*=_CODE_
	Exit with _CODE_ rather than 1 when *-n* or *-w* fails.

*--verbose*
	Say so when *-n* or *-w* fails, even if standard error is no terminal.

*-c*, *--command*=_TEXT_
	Run _TEXT_ with *$SHELL -c*, in place of _CMD_.

*-s*, *--shared*; *-x*, *--exclusive*
	Hold the lock together with other shared holders, or alone (the default).

*--slots*=_N_
	Let _N_ hold the lock at once. All its users must give the same number.

*--value*=_TEXT_
	What the winner of an election publishes, such as its URL.

*--priority*=_N_
	A candidate with a higher number waits in front. It displaces nobody.

*--lease*=_TIME_
	How long the hold outlasts this host's last contact with a majority. The
	default is 10 seconds; for elections it is the daemon's *Lease=*, 1 second.

*--stop-allowance*=_TIME_
	The time from SIGTERM to SIGKILL when the hold is lost. The default is
	5 seconds, and 1 second for elections. After a host fails, the successor
	waits for the lease and the allowance together.

# COMMANDS UNDER A HOLD

This applies to *lock*, *elect* and *create --ephemeral*. Every process that
_CMD_ starts is dead before the hold passes on, however it detaches itself.

[[ *When*
:[ *Then*
|  _CMD_ exits
:  Processes that it leaves behind keep the hold, and *coordctl* waits for them.
|  The lease runs out, or the hold is revoked
:  All its processes get SIGTERM, and SIGKILL shortly before the stop allowance
   is up. The exit status is 76, and the journal gets a line.
|  *coordctl* gets HUP, INT, QUIT, TERM, USR1, USR2 or ALRM
:  The signal is passed to _CMD_. After one of the first four, or if _CMD_ dies
   of any signal, what it leaves behind is stopped as after a loss.
|  *coordctl* or its helper process *coord-guard* is killed
:  The other stops everything as after a loss, and releases the hold.
|  *coordctl* or the whole job is stopped, as by Ctrl-Z
:  The hold is kept, and a loss is still enforced.
|  *coord-guard* or the daemon is stopped
:  The lease runs out.
|  The bus restarts, or the daemon does within the lease
:  The hold is kept.

The guarantee has limits:

- A process that has become another user's, as through *sudo*(8), can be killed
  only where *coordctl* runs as root or may make a cgroup below its own, as in a
  user service or one with *Delegate=yes*. Otherwise put *sudo* outside.
- Work that _CMD_ asks another service to do, as through *systemd-run*(1) or
  *ssh*(1), is not among its processes.
- If both guarding processes are killed, nothing stops _CMD_ at a loss. The hold
  then stays for as long as _CMD_ keeps the descriptor that it inherited.
- A host that is frozen as a whole, such as a paused virtual machine, runs on for
  a moment when it thaws. Give *$COORD_TOKEN* to *--if-token*, or to your own
  storage, to have such late writes refused.

_CMD_ gets these variables:

*COORD_TOKEN*
	The fencing token of the lock or election. Each grant's is higher than all
	before it.

*COORD_TOKENS*
	The tokens of all enclosing locks and elections and then this one, separated
	by spaces.

*COORD_HOLD*
	The D-Bus path of the hold.

*COORD_PATH*
	The path of the ephemeral key.

# UNITS AND JOBS

*coord-units*(7) describes how such units behave. A _UNIT_ without a suffix is a
service.

*unit enable* [_OPTION_...] _UNIT_...
	Makes this host one of those that may run a service, or the job of a timer.
	Do the same on each of them. It needs root, and changes nothing if any
	_UNIT_ is refused. *--lease* and *--stop-allowance* are as for *elect*, or for
	a timer as for *lock*; the allowance is at least 500ms.

	*--now*
		Does not wait for the next boot. A copy that runs without the hold is
		stopped; without *--now*, a unit that is running is refused.

	*--election*=_NAME_
		Keeps the services that have this _NAME_ on one host. One that joins later
		takes the settings of the others.

	*--leader*
		Runs the service on the cluster's leader, or nowhere.

*unit disable* _UNIT_...
	Stops and disables the unit on this host, with or without *--now*, and removes
	the drop-in. It needs root.

*unit list* [*--stale*]
	Lists the services of the whole cluster with their hosts and standbys, and the
	timers with the host, time and result of their last runs. A service that runs
	nowhere is _stopped_, or _failed_ if its last run on this host has failed.

*unit move* _UNIT_ [_HOST_] [*--timeout*=_TIME_]
	Moves a service and those that share its election to _HOST_, or to the next
	standby. It waits until they have stopped, in their own time, and prints the
	new host. It needs *org.coord.manage*.

*unit guard* _GROUP_++
*unit fence* _GROUP_
	For the use of _coord-guard@.service_ and _coord-tick@.service_ alone.

*once* _NAME_ *--every*=_TIME_ [_OPTION_...] *--* _CMD_...
	Runs _CMD_ unless some host has already done so in this period, or an earlier
	run is still going, or this host is drained. Then it is quiet and exits with
	0, or with the code given to *-E*. Periods are counted from the Unix epoch, so
	those of *--every=1d* start at midnight UTC. _CMD_ runs as under *lock*, whose
	*-c*, *--verbose*, *--lease* and *--stop-allowance* it shares.

# COUNTERS AND IDS

A counter is a signed 64-bit number, and reads 0 until it is written. It never
wraps: the change fails.

*counter get* _COUNTER_
	Prints it.

*counter add* _COUNTER_ [_DELTA_]
	Adds _DELTA_, by default 1, and prints the new value.

*counter set* _COUNTER_ _NUMBER_++
*counter delete* _COUNTER_
	Sets or deletes it. These and *counter add* take *--if-value*=_N_,
	*--if-version* and *--if-token*, and exit with 1 if the condition fails.

*counter list* [*--stale*]
	Lists the counters.

*id* [*--count*=_N_]
	Prints an ID, or _N_ consecutive ones, up to 1,000,000. IDs are unique in the
	cluster, rise, and are never reused.

# KEYS

Keys form a tree. A value is up to 1 MiB of any bytes; the _VALUE_ *-* stands
for all of standard input, unchanged. Every user of every host can read the
tree, so it is no place for secrets.

*get* _PATH_ [*--stale*]
	Prints the value exactly, with no newline added. On a terminal, control
	characters are escaped and the line is ended.

*set* _PATH_ _VALUE_
	Writes a key, and creates it and its parents if they are missing.

*create* _PATH_ _VALUE_ [*--recursive*] [*--sequential*]
	Creates a key, or exits with 1 if it exists. *--recursive* creates missing
	parents. *--sequential* appends a rising number of 20 digits to the path, and
	prints the result.

*create --ephemeral* _PATH_ _VALUE_ *--* _CMD_...
	Creates a key that lasts as long as _CMD_. If the key is lost or deleted,
	_CMD_ is stopped. It takes *--lease* and *--stop-allowance* as *lock* does.

*delete* _PATH_ [*-r*, *--recursive*]
	Deletes a key or, with *--recursive*, a subtree, about which it asks first on
	a terminal. Up to 20,000 keys, with 2 MiB of paths, go at once. A larger tree
	goes in steps: others may see it half deleted, and after a failure the command
	says so and can be repeated. *--if-version* and *--if-token* are tested at each
	step.

*list* [_PATH_] [*--recursive*] [*--values*] [*--stale*]
	Prints the paths of a key's children or descendants, one a line. With
	*--values* each line is a path and a value, escaped as for *watch*. A long
	list is read in pages, between which the tree may change.

*stat* _PATH_ [*--stale*]
	Shows a key's size, version, owner, times and revisions.

*txn* [_FILE_]
	Reads up to 128 operations from _FILE_ or standard input, and carries out all
	of them or none. It prints the path that each *create* made. There is one
	operation a line, with words quoted as in the shell but not expanded, and *#*
	starts a comment. With *--base64* the _VALUE_ is decoded.

```
check  [--if-version=N] [--if-token=N] PATH
create [--sequential] [--recursive] [--base64] [--if-token=N] PATH VALUE
set    [--base64] [--if-version=N] [--if-token=N] PATH VALUE
delete [--recursive] [--if-version=N] [--if-token=N] PATH
```

*--if-version*=_N_
	Make the change only if the object has this version: 1 when it is created,
	and one more with each write. 0 means that it must not exist.

*--if-token*=_TOKEN_
	Make the change only while the grant with this token stands.

*--stale*
	Answer from this host's copy, which may be behind but needs no majority.

# WATCHING

*watch* prints the current state, and then one flushed line for each event, once
and in order. It needs no privilege, and outlives restarts of the daemon and the
bus. Without a name it follows all objects of the kind.

*watch key* _PATH_ [*--recursive*]
	_EVENT REVISION PATH VALUE_, for *current*, *created*, *changed* and
	*deleted*.

*watch counter* [_COUNTER_]
	_EVENT REVISION NAME VALUE_, for the same events.

*watch lock* [_LOCK_]++
*watch election* [_ELECTION_]
	_EVENT REVISION NAME HOST TOKEN HOLD_ID VALUE_, for *current* (each holder,
	then each waiter, whose token is 0), *queued*, *granted*, *changed*, *asked*,
	*revoked*, *released* and *withdrawn*. With the hold ID 0, *created*,
	*changed* and *deleted* are about the password.

*watch members*
	_EVENT REVISION NAME ADDRESS_, for *current*, *current-offline*, *joined*,
	*left*, *online*, *offline* and *changed*.

*watch leader*
	_EVENT NAME ADDRESS TOKEN IS_LOCAL_, for *current* and *changed*. This is the
	host's own view: without a majority it knows no leader, and the name is *-*.

Other lines are about the watch itself. Except in *watch leader*, a revision
follows the word.

[[ *absent*
:[ In place of *current*: the one key or counter does not exist. Its name follows.
|  *synced*
:  The current state of a set of objects or holds is complete.
|  *gap*
:  Events were missed. Forget what you know: the current state follows again.
|  *no-quorum*, *quorum*
:  This host has lost the majority, or has it again.
|  *disconnected*, *reconnected*
:  The daemon has gone, or is back. Nothing was missed unless *gap* follows.

*--after-revision*=_N_ leaves out the current state and starts after an event
that an earlier watch has printed, or with a *gap* if that is too long ago.

Fields are separated by one space, and an empty one other than _VALUE_ is *-*.
Backslashes, control characters, bytes that are not UTF-8 and spaces that *read*
would drop are escaped as *\\\\*, *\\n*, *\\t* and *\\x*_HH_; bash's *printf %b* undoes
that. With *--json* each event is an object with *event* and the fields' names in
lower case.

With *--* _CMD_..., _CMD_ runs for each line in place of printing it: one at a
time, in order. It finds the fields in *COORD_EVENT*, *COORD_REVISION*,
*COORD_PATH* and so on, unescaped, and the value on standard input. *COORD_VALUE*
is unset for a value that is not UTF-8, has a NUL or is longer than 64 KiB. A
handler that fails is reported, and the watch goes on.

# OTHER VERBS

*passwd* _KIND_ _NAME_ [*--remove*]
	Gives a *key*, *lock*, *election* or *counter* a password, or removes it. The
	new one is read from standard input, or asked for twice. The old one comes
	from *--password-file*. With the password any user may change the object, and
	a key's subtree, from any host; without it even root needs *--force*.

*path* _KIND_ _NAME_
	Prints the D-Bus object path of a *lock*, *election* or *counter*, for use
	with *busctl*(1). It needs no daemon.

*complete* *--* _WORD_...
	Prints what the last of the words after *coordctl* may become. The
	completions for bash and zsh use it.

*help* [_VERB_]
	The same as *--help*.

# OPTIONS OF EVERY VERB

*--json*=*short*|*pretty*|*off*
	Print JSON, on one line or indented. Numbers are exact to 64 bits, which jq
	before 1.7 does not preserve. A value is the string *value* if it is UTF-8,
	and otherwise *value_base64*.

*--password-file*=_FILE_
	The object's password or, if the verb creates the object, the one to give it.
	It is one line of UTF-8; white space around it and a byte order mark do not
	count. *-* is standard input, or a prompt on a terminal.

*--force*
	Change an object without its password. It needs *org.coord.override*.

*--instance*=_NAME_
	Talk to *coord@*_NAME_*.service*, a daemon in another cluster.

*--no-ask-password*
	Never prompt, for polkit or for a secret.

*--no-legend*
	Leave out the headings and footers of tables.

*--no-pager*
	Do not send long output through a pager.

*-y*, *--yes*
	Do not ask first. Only for the verbs that lose something.

*-h*, *--help*
	List the verbs or, with a verb, its options.

*--version*
	Print the version.

# EXIT STATUS

[[ 0
:[ Success, or yes.
|  1
:  No: busy, not found, a failed condition, a stale token, or past a limit.
|  64
:  Wrong usage or malformed input.
|  69
:  No daemon, no cluster or no majority. Nothing was changed.
|  74
:  Output could not be written, or another local failure. A change that was
   asked for may have been made.
|  75
:  The outcome is unknown. Look before you repeat the command.
|  76
:  The hold was lost or handed over, and _CMD_ was stopped.
|  77
:  Denied by polkit, or a wrong or missing password or key.
|  126, 127
:  _CMD_ could not be run, or was not found.

Otherwise it is the status of _CMD_, or 128 plus the signal that killed it.

# ENVIRONMENT

*DBUS_SYSTEM_BUS_ADDRESS*
	Where the system bus is.

*SYSTEMD_PAGER*, *PAGER*
	The pager, by default *less*. It is used only on a terminal.

*NO_COLOR*
	No colour, even on a terminal.

# EXAMPLES

Keep a cron job from running on two hosts at once:

```
0 3 * * * backup coordctl lock -n nightly -- /usr/local/bin/backup
```

Run a scheduler on the winner among the winners of each site:

```
coordctl elect site-a -- coordctl elect global -- scheduler
```

Write only while the lock is held:

```
coordctl lock db -- sh -c 'coordctl set --if-token="$COORD_TOKEN" /db/primary "$(hostname)"'
```

Announce a server for as long as it runs, and follow all of them:

```
coordctl create --ephemeral -r "/web/$(hostname)" 192.0.2.7:80 -- nginx -g 'daemon off;'
coordctl watch key --recursive /web | while read -r event revision path value; do
	echo "$event: $path is at $value"
done
```

# SEE ALSO

*coordd*(8), *coord.conf*(5), *coord-units*(7), *flock*(1), *busctl*(1)

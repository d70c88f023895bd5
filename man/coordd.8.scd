coordd(8)

# NAME

coordd, coord.service - cluster coordination daemon

# SYNOPSIS

*coordd* [*--instance=*_NAME_]

*coordd* [*--instance=*_NAME_] *--check-config* [_FILE_]

# DESCRIPTION

*coordd* finds the other hosts of its cluster, elects a leader with them, and
serves leadership, locks, counters, IDs and a tree of keys on the system bus,
as *org.coord*. systemd starts it as *coord.service*; *coordctl*(1) talks to it.

It is ready as soon as it owns its bus name, so it never holds up a boot for
the network or for other hosts. *coordctl wait online* waits for those.

# GETTING A KEY

All hosts of a cluster share one secret, the cluster key. A host without one
opens no network socket and writes nothing. It gets one in any of three ways.

*coordctl init*
	Makes a key and founds a cluster of one. On a member it only prints the key.
	A host that has a key from elsewhere never founds a cluster this way.

*coordctl join*
	Tries a key in memory, and keeps it only once another host has proved that it
	has the same. The last eight addresses given with *--peer* are kept too.

_/etc/coord/key_
	Seeds a host that has no key, when the service starts. With *ExpectHosts=*
	such hosts found a cluster among themselves; without, they wait for one. The
	file may be readable by root alone. A wrong one can be corrected for as long
	as the host has met no cluster. After that the key in the state directory is
	in force and the file is ignored. It is also ignored after the host has left
	that cluster, until *coordctl join*.

# OPTIONS

*--instance=*_NAME_
	Runs a further daemon, in a cluster of its own, as *org.coord.*_NAME_; see
	*coord@.service*. Its folders are called _coord-NAME_, and it needs a *Port=*
	of its own. _NAME_ has letters, digits, "\_" and "-", and no leading digit.

*--check-config* [_FILE_]
	Reads the configuration and the key file, prints every setting with its value
	and exits. Given a _FILE_, it reads that alone.

*--version*, *--help*
	Print the version, or a summary of the options.

# SIGNALS

On SIGTERM or SIGINT the daemon resigns the lead, so that another host takes
over at once, and exits. Locks and elections stay for the next start to take
back within their lease. Settings are read only at the start.

# EXIT STATUS

*0*
	It was told to stop.

*1*
	A failure that another start may not meet, such as a port in use or an
	unreadable file. systemd restarts it.

*64*
	A wrong command line.

*78*
	A wrong setting or key file, or data of a newer version. systemd does not
	restart it.

When a host leaves its cluster or must rejoin as a new member, the daemon
executes itself anew under the same process ID.

# ENVIRONMENT

*CONFIGURATION_DIRECTORY*, *STATE_DIRECTORY*, *RUNTIME_DIRECTORY*
	Replace _/etc/coord_, _/var/lib/coord_ and _/run/coord_.

*CREDENTIALS_DIRECTORY*
	If set, the key file is the credential _key_ in this folder.

*DBUS_SYSTEM_BUS_ADDRESS*
	The bus to serve.

*SYSTEMD_LOG_LEVEL*
	With the value *debug*, debugging messages are logged too.

# JOURNAL

Every message has a field *COORD_TOPIC*. These topics also have a *MESSAGE_ID*,
which will not change, and *journalctl -x* explains them. Outside systemd,
messages go to standard error.

[[ *Topic*
:[ *MESSAGE_ID*
:[ *About*
|  leader
:  0913e1b74f604024a883df19c80e7240
:  The cluster's leader
|  sequencer
:  8f383548bf4444e5989bd1ea67205e37
:  The host that leads the log
|  quorum
:  51a6072a7d2247118fb79b9fd05a2e03
:  The majority, lost or regained
|  member
:  56a81dec38d146328bbd5d8c207b74b2
:  Hosts that come and go
|  hold
:  9864563050e547c99075cd3bb09c8f15
:  Locks and elections
|  disk
:  132de22dad104a25b273f3ff7b4dd057
:  Failing reads and writes
|  damage
:  bc56529b13204b1c979ab2dec6e2e3de
:  Data that was set aside
|  diverged
:  e5a1c7d04b8f4c3a9d26f07b81c4e953
:  Data that differs between hosts
|  setup
:  3d4f3bbfa5d34cd5a6fb1ca7ce10ca14
:  init, join and leave
|  config
:  9891020e4a83419c95dc0f5357b27f73
:  Wrong settings

# FILES

_/etc/coord/coord.conf_, _/etc/coord/coord.conf.d/\*.conf_
	Settings; see *coord.conf*(5).

_/var/lib/coord/key_
	The cluster key in force. Only one daemon can use this folder at a time.

_/var/lib/coord/data/_
	This host's identity and its copy of the cluster's data. Never copy it to
	another host, or put an older copy back.

_/var/lib/coord/set-aside.N/_
	Data that was damaged, or written under another _/etc/machine-id_. The host
	has fetched the cluster's data again as a new member. The last three copies
	are kept for inspection, and may be deleted.

# SEE ALSO

*coordctl*(1), *coord.conf*(5)

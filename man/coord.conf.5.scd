coord.conf(5)

# NAME

coord.conf - settings of coordd

# SYNOPSIS

_/etc/coord/coord.conf_++
_/etc/coord/coord.conf.d/\*.conf_

# DESCRIPTION

*coordd*(8) reads _coord.conf_, then the files in _coord.conf.d_ in the order of
their names. None is needed. To apply a change, one host at a time:

	coordd --check-config && systemctl restart coord.service

A mistake stops the daemon, with a message that names the file and the line.

# SYNTAX

Files are UTF-8, and have one section, *[Coord]*, whose header may be left out.
Each line is _Setting_=_value_. Letter case does not matter, except in names.
Spaces or quotes around a value are dropped.

"#" or ";" begins a comment at the start of a line, or after a space. Lines
cannot be continued.

The last assignment counts, and an empty one brings back the default. For
*Interfaces=* and *Peers=*, each assignment adds to the list; items are
separated by spaces or commas.

Time spans are written as in *systemd.time*(7); a bare number is seconds. Sizes
take K, M or G, as powers of 1024.

# THIS HOST

*Name=*
	The name under which the cluster shows this host; up to 255 bytes. The
	default is the host name when the daemon starts.

*Priority=*
	A whole number, by default 0. A vacant lead goes to the host with the newest
	log, then the highest priority, then the smallest address. It never displaces
	a sitting leader.

*Role=*
	With *auto*, the default, the cluster decides whether this host votes. An
	*observer* never votes. A *witness* votes but never leads or runs any work:
	it lets a pair of hosts outlive the loss of either.

# NETWORK

*Scope=*
	*lan*, the default; or *local*, which stays on loopback.

*Interfaces=*
	Shell patterns, such as "eth\*", for the interfaces to use. The default is
	every suitable one.

*Address=*
	The one IPv4 or IPv6 address of this host to use. The default is the
	addresses of the interfaces, followed as they change.

*Port=*
	The TCP port for other hosts; by default 23790. Hosts need not agree on it.

*Multicast=*
	The groups on which hosts find each other: at most one for IPv4 and one for
	IPv6, each with an optional UDP port. A family that is not named is not used,
	and *no* turns multicast off. The default is
	"239.255.92.238:23790 [ff12::8000:5cee]:23790". The UDP port does not follow
	*Port=*, so daemons on one host hear each other. A cluster that has formed
	works without multicast.

*Peers=*
	Hosts to contact where multicast does not reach, as _HOST_, _HOST_:_PORT_
	or [_IPV6_]:_PORT_; up to 256. The port defaults to this host's *Port=*. One
	that is a member is enough, and the list may include this host.

*ExpectHosts=*
	How many hosts get the key file _/etc/coord/key_; up to 256, and the same on
	each. A majority of them founds the cluster, so they never found two. With 0,
	the default, only *coordctl init* founds one. It has no effect on a member.

# TIMES AND SIZES

Give these the same values on all hosts.

*Lease=*
	How long the leader, and by default the winner of an election, goes on after
	it was last confirmed by a majority. The lead passes on this long after its
	host is cut off. From 50ms to 1w; by default 1s. Keep it above three times
	*ElectionTimeout=*, or another host's failure can unseat a healthy leader.

*ElectionTimeout=*
	How long the hosts wait for the one that leads the log before they replace
	it; writes pause meanwhile. From 10ms to 10s; by default 100ms. Raise it if
	hosts or the network stall for longer.

*MaxStoreSize=*
	How much the cluster stores before it refuses writes that add more. Every
	host keeps all of it in memory. From 64K to 64G; by default 256M.

# EXAMPLE

Five hosts on a network without multicast, each with the same key file:

```
[Coord]
ExpectHosts=5
Multicast=no
Peers=db1 db2 db3 db4 db5
```

# SEE ALSO

*coordd*(8), *coordctl*(1)

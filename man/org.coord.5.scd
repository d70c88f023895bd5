org.coord(5)

# NAME

org.coord - the D-Bus interface of coordd

# DESCRIPTION

*coordd*(8) owns the name org.coord on the system bus; an instance owns
org.coord._NAME_. Any host serves any call. The files org.coord.\*.xml in
/usr/share/dbus-1/interfaces name every argument and every field of a result.

Properties are this host's view. Methods that read are confirmed by a majority,
unless they are given *stale*. The calls of one connection take effect in the
order sent, so they may be pipelined; one that waits for a lock holds up no other.
A call may be dropped if its caller disconnects without waiting for the answer.

Locks, elections and counters exist on demand. A name of letters, digits and
underscores stands as it is, as in /Lock/db\_backup. Any other is under
/Lock/escaped/, encoded as by *sd_bus_path_encode*(3); *coordctl path* prints it.
Introspection lists at most 256 objects of a kind.

Below, _opts_ is an a{sv} of options. An unknown one is an error. An integer may
come as any integer type. Durations are in microseconds.

# OPTIONS

## Of every write

*password* s
	The object's password or, if the call creates the object, the one to give it.

*force* b
	Ignore passwords.

*if-token* t
	Fail with StaleToken unless the grant with this token still stands.

## Of every hold

A hold is a place in the queue of a lock or election, or the life of an ephemeral
key. It lasts as long as the caller's bus connection, unless it has a ttl, is
persistent, or was taken by a method whose name ends in Fd: then it lasts until
every copy of that fd is closed.

*ttl-usec* t
	It lasts this long from the grant or the last Renew.

*persistent* b
	It lasts until it is released or broken, even while its host is down.

*lease-usec* t
	How long it stands once its host is cut off: 50 ms to 7 days, and no less than
	the ttl. The default is 10 s or, for elections, Lease= in *coord.conf*(5).

*stop-allowance-usec* t
	How much longer a successor waits, so that the owner can stop. The default is 0.

*command* s
	Shown in listings, instead of the caller's process name.

*deadlines* b
	Report every new deadline by Renewed. An fd also gets each status, as a packet
	"_state token deadline asked_\\n", whatever becomes of the bus.

## Of listings

*after* s, *limit* u
	Go on from the previous page's _next_, which is empty on the last page. A page
	has at most 1000 items, and about 1 MiB.

*stale* b
	Answer from this host's replica, with or without a majority.

# OBJECTS

## /Leader, org.coord.Leader

*Get*() → s name, s address, t token
	During a vacancy it waits up to 2 s, then returns an empty name.

*Transfer*(s host)
	A host is a member's name or ID.

Properties *Name*, *Address*, *Token*, *IsLeader* and, on the leader, *Deadline*
(CLOCK\_BOOTTIME). The signal *Changed*(s name, s address, t token, b is\_local) is
broadcast for every change.

## /Cluster, org.coord.Cluster

*Status*() → a{sv}
	This host's view of itself and of each member. It needs no majority.

*ListHolds*(_opts_) → aa{sv} holds, s next
	Who holds and who waits. The options *kind* s (lock, election, key or leader)
	and *name* s narrow it.

*ListCounters*(_opts_) → a(sx) counters, s next

*Watch*(s kind, s name, _opts_) → o watch, t revision
	The kind is lock, election, counter, member or leader. An empty name stands for
	all. See /Watch.

*Init*() → s key, *Join*(s key, as peers), *ShowKey*() → s key

*Remove*(s host), *Leave*(), *Drain*(s host), *Undrain*(s host)
	As in *coordctl*(1). For the last two, an empty host is this one.

*RotateKey*(b skip_offline)
	Begins to replace the cluster key. *Status* shows how far that has come.

*ReadBackup*(t id, _opts_) → t id, ay chunk, u percent, b last++
*WriteRestore*(t id, ay chunk) → t id
	Move a backup a chunk at a time. An id of 0 begins; pass on the one that
	comes back.

*Restore*(t id), *Recover*(), *Reset*()
	As *restore*, *recover* and *leave --force* in *coordctl*(1).

Properties *State* (unconfigured, joining, online or no-quorum) and *Members*.
Signals *MemberJoined*, *MemberLeft* and *MemberChanged*.

## /Lock/NAME, org.coord.Lock

*Acquire*(_opts_) → o hold, t token++
*AcquireFd*(_opts_) → o hold, t token, h fd
	Return once granted, first come first served. Options: *timeout-usec* t (0 tries
	once), *shared* b, *slots* u. A bus library gives up after 25 s without leaving
	the queue, so for long waits use Enqueue.

*Enqueue*(_opts_) → o hold++
*EnqueueFd*(_opts_) → o hold, h fd
	Return once queued. The hold's Granted follows, also if the lock was free.

*TryAcquire*(u ttl\_seconds) → t token, *Renew*(t token), *Release*(t token)
	For callers that do not stay connected.

*Check*(t token) → b
	Whether a grant, of any lock or election or of the lead, still stands.

*Break*(_opts_)
	Revokes the holders, or the one whose ID is the option *hold* t. A successor
	starts when each has released, or has had its lease and stop allowance.

*SetPassword*(s password, _opts_), *Delete*(_opts_)
	An empty password removes it.

Properties *Holders* and *Waiters*, with the first 100 of each.

## /Election/NAME, org.coord.Election

*Campaign*(s value, _opts_) → o hold++
*CampaignFd*(s value, _opts_) → o hold, h fd
	As Enqueue. The option *priority* i orders waiters, and displaces nobody.

*Get*() → s host, s value, t token
	With no winner, the host is empty.

*Move*(s host, _opts_)
	Asks the winner to make way for a candidate on this host or, if it is empty, on
	any other. It also needs *org.coord.manage*.

Check, Break, SetPassword, Delete, Holders and Waiters are as for locks. The signal
*Changed*(s host, s value, t token, b is\_local) is broadcast.

## /Hold/N, org.coord.Hold

The methods are for the user who took the hold, on the host where it was taken.
Knowing its token gives no rights. It outlasts a restart of the daemon that fits
within its lease and, unless it lives by a connection, a restart of the bus.

*Wait*() → t token, *Renew*(), *Release*(), *SetValue*(s value)
	The daemon renews leases by itself; Renew confirms the hold now, and restarts
	its ttl. Release a lost hold too, once the work has stopped.

*Attach*() → s state, t token, t deadline, b asked
	Sends the hold's signals to the caller from now on.

Properties *State* (waiting, held, at-risk or lost), *Token*, *Deadline*, *Asked*,
*LeaseUSec* and *StopAllowanceUSec*. The owner alone gets the signals
*Granted*(t token, t deadline), *AtRisk*(t deadline), *Renewed*(t deadline),
*Asked* (to step down in its own time) and *Lost*(s reason).

An owner must stop by the deadline, on CLOCK\_BOOTTIME, even if no signal comes.
*coordctl lock* does that for a command.

## /Counter/NAME, org.coord.Counter

*Next*() → x, *Add*(x delta, _opts_) → x, *Get*() → x, *Set*(x value, _opts_)
	A missing counter reads 0, and none wraps. The options *if-value* x and
	*if-version* t compare first.

SetPassword and Delete are as for locks. Property *Value*.

## /Id, org.coord.Id

*Next*() → t, *Reserve*(u count) → t first
	IDs are unique in the cluster, rise, and are never reused.

## /Keys, org.coord.Keys

*Create*(s path, ay value, _opts_) → s path, t revision++
*CreateFd*(s path, ay value, _opts_) → s path, t revision, o hold, h fd
	Options: *recursive* b makes parents, *sequential* b appends a rising number, and
	*ephemeral* b ties the key to a hold, which Stat names.

*Set*(s path, ay value, _opts_) → t revision++
*SetString*(s path, s value) → t revision
	Create what is missing. Options: if-version (0: it must not exist), ephemeral.

*Get*(s path, _opts_) → ay value, a{sv} stat++
*GetString*(s path) → s value++
*Stat*(s path, _opts_) → a{sv} stat

*Delete*(s path, _opts_) → t revision
	Options: if-version, recursive.

*List*(s path, _opts_) → as paths, s next, t revision++
*ListValues*(s path, _opts_) → a(saya{sv}) keys, s next, t revision
	The children or, with recursive, all descendants.

*Transact*(a(ssaya{sv}) operations, _opts_) → t revision, as paths, ao holds
	All or nothing. An operation is create, set, delete or check, with a path, a
	value and options. A check needs no permission, but a transaction of nothing
	else needs *org.coord.write*.

*SetPassword*(s path, s password, _opts_)
	The password also guards what is beneath the key.

*Watch*(s path, _opts_) → o watch, t revision
	With recursive, also its subtree.

## /Watch/N, org.coord.Watch

A watch ends with *Cancel*(), its connection or the daemon. Its signals go to that
connection alone and need no match rule. It is made with the options stale and:

*initial* b
	First send the current state, as events of the type "current", and then Synced.
	Do so again after each Gap.

*after-revision* t
	Resume after this revision, on any host.

The signals are:

*Event*(s type, s path, ay value, t revision)
	A key was created, changed or deleted.

*ObjectEvent*(s type, s name, s value, s host, t token, t hold, t revision)
	For all other kinds.

*Synced*(t revision), *Gap*(t revision)
	After a Gap, events up to that revision may be missing: the watcher read too
	slowly, or its host fell far behind.

*Quorum*(b online)
	This host has lost the majority, or has it again.

On dbus-broker, a watcher that does not answer org.freedesktop.DBus.Peer.Ping gets
only 128 KiB a second. sd-bus, GDBus and libdbus answer it by themselves.

Broadcasts are for display. Those of locks, elections and counters come at most ten
times a second each, and pause while any listener leaves 48 MiB of them unread.

# PERMISSIONS

Any local user may read and watch, so the tree is no place for secrets. Every
change by a user other than root is put to *polkit*(8), as one of these actions:

org.coord.write
	Creating an object, or changing one that has no password.

org.coord.write-with-password
	The object's password came with the call.

org.coord.override
	The option force, and Break.

org.coord.manage
	Transfer, the administration of /Cluster, and changes to locks, elections,
	counters and keys whose names start with "coord.", such as /coord.timer/a.

Rules can look up the details "kind" (lock, election, counter, key, id or cluster)
and "name" (for a key, its first component; for the cluster, the method). A yes
that needed no prompt is remembered for 5 s. Without the password or force, root
too gets ReadOnly. A user may give ten wrong passwords, and then one a second.

# ERRORS

Besides the standard InvalidArgs, AccessDenied and
InteractiveAuthorizationRequired, these follow "org.coord.Error.". Only after
OutcomeUnknown may a failed call have had an effect.

[[ *NotConfigured*
:[ This host is in no cluster.
|  *NoQuorum*
:  No majority answered within 3 s.
|  *OutcomeUnknown*
:  The request was sent, and no answer came.
|  *NotFound*, *Exists*
:  Of a key, counter, hold or member.
|  *Conflict*
:  A condition failed.
|  *Busy*
:  It is held.
|  *NotOwner*
:  The hold or watch is someone else's.
|  *StaleToken*
:  The grant has ended.
|  *ReadOnly*, *WrongPassword*
:  The password is missing, or wrong.
|  *Overflow*
:  The number would not fit in 64 bits.
|  *Compacted*
:  The history no longer reaches that revision.
|  *LimitExceeded*
:  See below.

# LIMITS

A name may have 255 bytes, a path 1024, a password 511, an election's value 4 KiB
and a key's 1 MiB. A transaction may have 128 operations and 2 MiB. On each host, a
user may have 10,000 holds, 10,000 watches, and 20,000 calls or 64 MiB unanswered.
dbus-daemon itself allows a connection 128 unanswered calls.

# EXAMPLES

From a shell:

```
busctl call org.coord /Leader org.coord.Leader Get
busctl call org.coord /Counter/builds org.coord.Counter Add 'xa{sv}' 5 0
busctl call org.coord /Keys org.coord.Keys SetString ss /motd hello
busctl call org.coord /Lock/backup org.coord.Lock TryAcquire u 60
```

A write that only the lock's holder can make, with python3-dbus:

```
import dbus

bus = dbus.SystemBus()
def coord(path):
    proxy = bus.get_object("org.coord", path)
    return dbus.Interface(proxy, "org.coord." + path.split("/")[1])

hold, token = coord("/Lock/config").Acquire({"timeout-usec": 5_000_000})
coord("/Keys").Set("/config", b"new", {"if-token": token})
coord(hold).Release()
```

A rule, in /etc/polkit-1/rules.d/50-web.rules, that lets www-data write under /web:

```
polkit.addRule(function (action, subject) {
    if (action.id == "org.coord.write" && subject.user == "www-data" &&
        action.lookup("kind") == "key" && action.lookup("name") == "web")
        return polkit.Result.YES;
});
```

# SEE ALSO

*coordctl*(1), *coord.conf*(5), *coordd*(8), *busctl*(1), *polkit*(8)

<!DOCTYPE node PUBLIC "-//freedesktop//DTD D-BUS Object Introspection 1.0//EN"
  "http://www.freedesktop.org/standards/dbus/1.0/introspect.dtd">
<node>
  <!-- /Cluster: this host's view of the cluster, listings, watches and administration.
       A "host" argument is a member's name or its ID. Administration needs org.coord.manage. -->
  <interface name="org.coord.Cluster">
    <!-- This host's view; it needs no majority. Strings are empty where nothing is known.
           state s          as the property
           host s           this host's name
           host-id s        16 hex digits
           cluster-id s
           leader s         name
           leader-token t
           sequencer s      name of the host that orders the log
           term t
           revision t
           applied-index t
           store-bytes t
           digest t         equal on hosts with the same applied-index
           diverged b       this replica differed from the sequencer's
           disk-trouble s   why writes to the disk fail
           foreign s        address of a host with our key but another cluster
           incompatible s   address of a host with another protocol version
           version s
           is-leader b
           sync-usec t      how long a sync of the log takes lately
           rotating b       the old cluster key still works
           election-timeout-usec t
           beacon-age-usec t  since another host's beacon came; absent if multicast is off
           troubles aa{sv}  failed contacts of the last 30 s, each with address s and kind s:
                            wrong-key, refused, unreachable, version or malformed
           members aa{sv}   each with:
             id s, name s, address s, priority i
             role s             voter, observer or witness
             voter b
             online b, drained b, leaving b
             version s
             key-behind b       it has yet to carry out the latest step of a key rotation
             beacon-age-usec t  absent if none has come
             local b            it is this host
             linked b           this host has a link to it
             relayed b
             lag t              log entries behind this host; absent unless local or linked
             round-trip-usec t  absent unless linked -->
    <method name="Status">
      <arg name="status" type="a{sv}" direction="out"/>
    </method>

    <!-- Holds by kind and name: holders first, then waiters in order. "next" is empty on the last page.
         Options:
           kind s    only lock, election, key or leader (default: all but leader)
           name s    only this object; needs kind
           after s   "next" of the previous page
           limit u   at most so many (default and most: 1000)
           stale b   answer from this host's replica, with or without a majority
         Each hold has:
           hold o, id t, kind s, name s
           state s        waiting, held or revoked
           host s, uid u, pid u, command s
           user s         the uid's name in this host's /etc/passwd, or else the number
           local b        it was taken on this host
           token t        0 while it waits
           since-usec t   wall clock: when it was asked for or, once granted, when it was
           value s, priority i, slots u, shared b, persistent b, asked b
           lease-usec t, stop-allowance-usec t -->
    <method name="ListHolds">
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="holds" type="aa{sv}" direction="out"/>
      <arg name="next" type="s" direction="out"/>
    </method>

    <!-- Names and values, in name order. Options: after s, limit u, stale b, as for ListHolds. -->
    <method name="ListCounters">
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="counters" type="a(sx)" direction="out"/>
      <arg name="next" type="s" direction="out"/>
    </method>

    <!-- Watches a lock, election or counter (an empty name: all of that kind), or the kinds "member"
         and "leader" (the name is empty). Events come as org.coord.Watch.ObjectEvent, and are those
         after "revision". Options:
           initial b          first send the current state and Synced, and again after each Gap
           after-revision t   resume after this revision. If the history no longer reaches it, the call
                              fails with Compacted or, with initial, the watch begins with a Gap.
                              If it does, no current state is sent, only Synced.
           stale b            start from this host's replica, with or without a majority -->
    <method name="Watch">
      <arg name="kind" type="s" direction="in"/>
      <arg name="name" type="s" direction="in"/>
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="watch" type="o" direction="out"/>
      <arg name="revision" type="t" direction="out"/>
    </method>

    <!-- Founds a cluster and returns its key. On a member it only returns the key. -->
    <method name="Init">
      <arg name="key" type="s" direction="out"/>
    </method>

    <!-- Returns once this host serves. "peers" adds to Peers= and may be empty. -->
    <method name="Join">
      <arg name="key" type="s" direction="in"/>
      <arg name="peers" type="as" direction="in"/>
    </method>

    <method name="ShowKey">
      <arg name="key" type="s" direction="out"/>
    </method>

    <!-- Begins to replace the cluster key, unless that is under way, and returns at once. The old key
         works until every member has the new one or, with skip_offline, every member that is online. -->
    <method name="RotateKey">
      <arg name="skip_offline" type="b" direction="in"/>
    </method>

    <!-- The next chunk of a backup. An id of 0 begins one; pass on the id that comes back, which also
         stands for the permission. A host runs one backup at a time, and drops it after a minute's pause.
         Option: stale b, from this host's replica, with or without a majority. -->
    <method name="ReadBackup">
      <arg name="id" type="t" direction="in"/>
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="id" type="t" direction="out"/>
      <arg name="chunk" type="ay" direction="out"/>
      <arg name="percent" type="u" direction="out"/>
      <arg name="last" type="b" direction="out"/>
    </method>

    <!-- Takes a backup's chunks in order, with an id as for ReadBackup. It changes nothing yet. -->
    <method name="WriteRestore">
      <arg name="id" type="t" direction="in"/>
      <arg name="chunk" type="ay" direction="in"/>
      <arg name="id" type="t" direction="out"/>
    </method>

    <!-- Makes this host the only member of a new cluster with the backup's data. The daemon then restarts. -->
    <method name="Restore">
      <arg name="id" type="t" direction="in"/>
    </method>

    <!-- The same with this host's own data, when the majority is gone for good. -->
    <method name="Recover"/>

    <!-- Forgets the key and the data without telling the cluster, for a host that cannot reach it. -->
    <method name="Reset"/>

    <method name="Remove">
      <arg name="host" type="s" direction="in"/>
    </method>

    <!-- Removes this host. -->
    <method name="Leave"/>

    <!-- Moves the lead and elections away from a host (empty: this one) and keeps them away. -->
    <method name="Drain">
      <arg name="host" type="s" direction="in"/>
    </method>

    <method name="Undrain">
      <arg name="host" type="s" direction="in"/>
    </method>

    <!-- unconfigured, joining, online or no-quorum. -->
    <property name="State" type="s" access="read"/>

    <!-- Name, address, role and whether it is online. -->
    <property name="Members" type="a(sssb)" access="read">
      <annotation name="org.freedesktop.DBus.Property.EmitsChangedSignal" value="invalidates"/>
    </property>

    <signal name="MemberJoined">
      <arg name="name" type="s"/>
      <arg name="address" type="s"/>
    </signal>

    <signal name="MemberLeft">
      <arg name="name" type="s"/>
      <arg name="address" type="s"/>
    </signal>

    <signal name="MemberChanged">
      <arg name="name" type="s"/>
      <arg name="address" type="s"/>
      <arg name="online" type="b"/>
      <arg name="drained" type="b"/>
    </signal>
  </interface>
</node>

<!DOCTYPE node PUBLIC "-//freedesktop//DTD D-BUS Object Introspection 1.0//EN"
  "http://www.freedesktop.org/standards/dbus/1.0/introspect.dtd">
<node>
  <!-- /Lock/NAME, or /Lock/escaped/ + sd_bus_path_encode(NAME) unless NAME matches [A-Za-z0-9_]+.

       An integer option may come as any integer type. An unknown option is InvalidArgs.

       Write options, for every change on every interface that takes options:
         password s   the object's password or, if the call creates the object, the one to give it
         force b      ignore passwords; needs org.coord.override
         if-token t   StaleToken unless the grant with this token still stands

       Hold options, for locks, elections and ephemeral keys. A hold lasts as long as the caller's bus
       connection unless it has an fd (the methods named *Fd), a ttl or is persistent:
         ttl-usec t              lasts this long from the grant or the last Renew
         persistent b            lasts until released, and has no lease
         lease-usec t            50 ms to 7 days (default: 10 s; elections: Lease=); at least the ttl
         stop-allowance-usec t   how long a successor waits for an owner that lost the hold (default: 0)
         command s               shown in listings (default: the caller's process name)
         deadlines b             report every new deadline: by org.coord.Hold.Renewed and, if it has an
                                 fd, there

       Lock options:
         timeout-usec t   give up waiting after this long; 0 tries once (default: wait for ever)
         shared b         hold it together with other shared holders
         slots u          so many may hold it at once (default: 1) -->
  <interface name="org.coord.Lock">
    <!-- Returns once granted, or Busy at the timeout. Write, hold and lock options. The bus library's
         own timeout does not withdraw the request: for long waits, use Enqueue. -->
    <method name="Acquire">
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="hold" type="o" direction="out"/>
      <arg name="token" type="t" direction="out"/>
    </method>

    <!-- The hold lasts until every copy of the fd is closed. -->
    <method name="AcquireFd">
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="hold" type="o" direction="out"/>
      <arg name="token" type="t" direction="out"/>
      <arg name="fd" type="h" direction="out"/>
    </method>

    <!-- Like Acquire, but returns once queued. Granted follows the reply, also if the lock was free, or
         Lost("timeout"). With a timeout of 0 it fails with Busy. -->
    <method name="Enqueue">
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="hold" type="o" direction="out"/>
    </method>

    <method name="EnqueueFd">
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="hold" type="o" direction="out"/>
      <arg name="fd" type="h" direction="out"/>
    </method>

    <!-- For callers that do not stay connected. Busy if it is taken. -->
    <method name="TryAcquire">
      <arg name="ttl_seconds" type="u" direction="in"/>
      <arg name="token" type="t" direction="out"/>
    </method>

    <!-- As org.coord.Hold.Renew. StaleToken if this lock has no such grant. -->
    <method name="Renew">
      <arg name="token" type="t" direction="in"/>
    </method>

    <!-- As org.coord.Hold.Release. StaleToken if this lock has no such grant. -->
    <method name="Release">
      <arg name="token" type="t" direction="in"/>
    </method>

    <!-- Whether the grant with this token still stands, confirmed by a majority. Tokens are unique in
         the cluster, so it may be that of any lock or election, or the leader's. -->
    <method name="Check">
      <arg name="token" type="t" direction="in"/>
      <arg name="valid" type="b" direction="out"/>
    </method>

    <!-- Revokes the holders. Each keeps its slot until it releases it or has had its time to stop.
         Needs org.coord.override. Options: hold t (only the hold with this ID), and the write options. -->
    <method name="Break">
      <arg name="options" type="a{sv}" direction="in"/>
    </method>

    <!-- An empty password removes it. Takes the write options; "password" there is the old one. -->
    <method name="SetPassword">
      <arg name="password" type="s" direction="in"/>
      <arg name="options" type="a{sv}" direction="in"/>
    </method>

    <!-- Forgets the lock and its password; Busy while it has holds. Takes the write options. -->
    <method name="Delete">
      <arg name="options" type="a{sv}" direction="in"/>
    </method>

    <!-- The first 100: hold ID, host, uid, PID, command and token. Cluster.ListHolds has them all. -->
    <property name="Holders" type="a(tsuust)" access="read">
      <annotation name="org.freedesktop.DBus.Property.EmitsChangedSignal" value="invalidates"/>
    </property>

    <!-- Likewise, in order. -->
    <property name="Waiters" type="a(tsuust)" access="read">
      <annotation name="org.freedesktop.DBus.Property.EmitsChangedSignal" value="invalidates"/>
    </property>
  </interface>
</node>

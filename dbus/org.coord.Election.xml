<!DOCTYPE node PUBLIC "-//freedesktop//DTD D-BUS Object Introspection 1.0//EN"
  "http://www.freedesktop.org/standards/dbus/1.0/introspect.dtd">
<node>
  <!-- /Election/NAME, escaped as for org.coord.Lock, which also describes the write and hold options. -->
  <interface name="org.coord.Election">
    <!-- Returns once queued. Granted follows the reply, also if the election was vacant. The value is
         at most 4 KiB. Write and hold options, and:
           priority i       the higher waits in front; it displaces nobody (default: 0)
           timeout-usec t   as for Lock.Enqueue -->
    <method name="Campaign">
      <arg name="value" type="s" direction="in"/>
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="hold" type="o" direction="out"/>
    </method>

    <!-- The hold lasts until every copy of the fd is closed. -->
    <method name="CampaignFd">
      <arg name="value" type="s" direction="in"/>
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="hold" type="o" direction="out"/>
      <arg name="fd" type="h" direction="out"/>
    </method>

    <!-- Confirmed by a majority. With no winner, the strings are empty and the token is 0. -->
    <method name="Get">
      <arg name="host" type="s" direction="out"/>
      <arg name="value" type="s" direction="out"/>
      <arg name="token" type="t" direction="out"/>
    </method>

    <!-- Asks the winner to step down in its own time (org.coord.Hold.Asked), for a candidate on this
         host or, if empty, on any other. Takes the write options, and also needs org.coord.manage. -->
    <method name="Move">
      <arg name="host" type="s" direction="in"/>
      <arg name="options" type="a{sv}" direction="in"/>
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

    <!-- Forgets the election and its password; Busy while it has holds. Takes the write options. -->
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

    <!-- Broadcast at most ten times a second, ending on the last state. Cluster.Watch misses nothing.
         A winner on this host is named only while its deadline is ahead. -->
    <signal name="Changed">
      <arg name="host" type="s"/>
      <arg name="value" type="s"/>
      <arg name="token" type="t"/>
      <arg name="is_local" type="b"/>
    </signal>
  </interface>
</node>

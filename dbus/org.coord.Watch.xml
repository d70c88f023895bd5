<!DOCTYPE node PUBLIC "-//freedesktop//DTD D-BUS Object Introspection 1.0//EN"
  "http://www.freedesktop.org/standards/dbus/1.0/introspect.dtd">
<node>
  <!-- /Watch/N: signals go only to the connection that made the watch, after the reply that names it. It
       ends with that connection or with the daemon; resume it with after-revision. A watcher that reads
       too slowly gets a Gap.

       With "initial", the current state comes first, with the revision at which the watch starts. What
       changes while it is being sent may be left out of it, but its events then come before Synced. -->
  <interface name="org.coord.Watch">
    <method name="Cancel"/>

    <!-- Keys. The type is current, created, changed or deleted (with no value). -->
    <signal name="Event">
      <arg name="type" type="s"/>
      <arg name="path" type="s"/>
      <arg name="value" type="ay"/>
      <arg name="revision" type="t"/>
    </signal>

    <!-- All other kinds. Fields that do not apply are empty or 0.
           counter   current, created, changed, deleted; the value is in decimal
           lock, election, leader
                     current (each holder, then each waiter, whose token is 0), queued, granted, changed
                     (its value), asked, revoked, released, withdrawn (a waiter left); and, with hold 0,
                     created, changed and deleted for its password
           member    current (online) or current-offline, joined, left, online, offline, changed; the name
                     and host are the member's name, the value is its address -->
    <signal name="ObjectEvent">
      <arg name="type" type="s"/>
      <arg name="name" type="s"/>
      <arg name="value" type="s"/>
      <arg name="host" type="s"/>
      <arg name="token" type="t"/>
      <arg name="hold" type="t"/>
      <arg name="revision" type="t"/>
    </signal>

    <!-- What has been sent so far adds up to the state at this revision. -->
    <signal name="Synced">
      <arg name="revision" type="t"/>
    </signal>

    <!-- Events up to and including this revision may be missing. -->
    <signal name="Gap">
      <arg name="revision" type="t"/>
    </signal>

    <!-- This host has lost the majority, or has it again. Also sent at the start if it has none. -->
    <signal name="Quorum">
      <arg name="online" type="b"/>
    </signal>
  </interface>
</node>

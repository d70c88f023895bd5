<!DOCTYPE node PUBLIC "-//freedesktop//DTD D-BUS Object Introspection 1.0//EN"
  "http://www.freedesktop.org/standards/dbus/1.0/introspect.dtd">
<node>
  <!-- /Leader: the host that leads the cluster. With no known leader, strings are empty and numbers 0. -->
  <interface name="org.coord.Leader">
    <!-- Confirmed by a majority. During a vacancy it waits up to 2 s for a leader. -->
    <method name="Get">
      <arg name="name" type="s" direction="out"/>
      <arg name="address" type="s" direction="out"/>
      <arg name="token" type="t" direction="out"/>
    </method>

    <!-- Hands the lead to a host, given by name or ID. Needs org.coord.manage. -->
    <method name="Transfer">
      <arg name="host" type="s" direction="in"/>
    </method>

    <property name="Name" type="s" access="read"/>

    <property name="Address" type="s" access="read"/>

    <property name="Token" type="t" access="read"/>

    <property name="IsLeader" type="b" access="read"/>

    <!-- On the leader, when its lead ends unless renewed (CLOCK_BOOTTIME); elsewhere 0. -->
    <property name="Deadline" type="t" access="read">
      <annotation name="org.freedesktop.DBus.Property.EmitsChangedSignal" value="false"/>
    </property>

    <!-- Broadcast for every change, never coalesced. -->
    <signal name="Changed">
      <arg name="name" type="s"/>
      <arg name="address" type="s"/>
      <arg name="token" type="t"/>
      <arg name="is_local" type="b"/>
    </signal>
  </interface>
</node>

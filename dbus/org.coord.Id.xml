<!DOCTYPE node PUBLIC "-//freedesktop//DTD D-BUS Object Introspection 1.0//EN"
  "http://www.freedesktop.org/standards/dbus/1.0/introspect.dtd">
<node>
  <!-- /Id: numbers that are unique in the cluster, rise, and are never reused. -->
  <interface name="org.coord.Id">
    <method name="Next">
      <arg name="id" type="t" direction="out"/>
    </method>

    <!-- Takes 1 to 1,000,000 consecutive IDs. -->
    <method name="Reserve">
      <arg name="count" type="u" direction="in"/>
      <arg name="first" type="t" direction="out"/>
    </method>
  </interface>
</node>

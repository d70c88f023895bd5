<!DOCTYPE node PUBLIC "-//freedesktop//DTD D-BUS Object Introspection 1.0//EN"
  "http://www.freedesktop.org/standards/dbus/1.0/introspect.dtd">
<node>
  <!-- /Counter/NAME, escaped as for org.coord.Lock, which also describes the write options. A counter that
       does not exist reads 0. It never wraps: the call fails with Overflow. -->
  <interface name="org.coord.Counter">
    <!-- Adds 1 and returns the new value. -->
    <method name="Next">
      <arg name="value" type="x" direction="out"/>
    </method>

    <!-- Returns the new value. Write options, and:
           if-value x     Conflict unless the counter has this value
           if-version t   Conflict unless it has been written so many times (0: it must not exist) -->
    <method name="Add">
      <arg name="delta" type="x" direction="in"/>
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="value" type="x" direction="out"/>
    </method>

    <!-- Confirmed by a majority. -->
    <method name="Get">
      <arg name="value" type="x" direction="out"/>
    </method>

    <!-- Options as for Add. -->
    <method name="Set">
      <arg name="value" type="x" direction="in"/>
      <arg name="options" type="a{sv}" direction="in"/>
    </method>

    <!-- An empty password removes it. Takes the write options; "password" there is the old one. -->
    <method name="SetPassword">
      <arg name="password" type="s" direction="in"/>
      <arg name="options" type="a{sv}" direction="in"/>
    </method>

    <!-- Options as for Add. -->
    <method name="Delete">
      <arg name="options" type="a{sv}" direction="in"/>
    </method>

    <property name="Value" type="x" access="read"/>
  </interface>
</node>

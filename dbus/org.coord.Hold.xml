<!DOCTYPE node PUBLIC "-//freedesktop//DTD D-BUS Object Introspection 1.0//EN"
  "http://www.freedesktop.org/standards/dbus/1.0/introspect.dtd">
<node>
  <!-- /Hold/N: a place in the queue of a lock or election, or the life of an ephemeral key. N is never
       reused. The methods are for its owner: the user who took it, on the host where it was taken.
       Signals, PropertiesChanged too, go only to the connection that took it or last called Attach.
       Release a lost hold once the work has stopped: that lets the successor start at once. A hold that
       has ended reads as lost.

       A hold's fd is a SOCK_SEQPACKET socket. With the option "deadlines", the first status and each
       later one arrive on it, whatever becomes of the bus, as a packet "STATE TOKEN DEADLINE ASKED\n",
       such as "held 17 912000345 0\n". Packets are dropped while about 20 lie unread. End of file means
       that no more will come: the hold has ended, or the daemon has and nothing kept its fds. -->
  <interface name="org.coord.Hold">
    <!-- Returns once it is held. StaleToken if it is lost, Busy if its timeout comes first. -->
    <method name="Wait">
      <arg name="token" type="t" direction="out"/>
    </method>

    <!-- Has a majority confirm the hold now, and restarts its ttl. StaleToken if it is lost. -->
    <method name="Renew"/>

    <!-- Hands over at once, or leaves the queue. Releasing a hold that has ended succeeds. -->
    <method name="Release"/>

    <!-- Changes the value that an election publishes. -->
    <method name="SetValue">
      <arg name="value" type="s" direction="in"/>
    </method>

    <!-- Returns the present status, and sends later signals to the caller. Call it after the bus or the
         daemon has restarted. A hold that lives by a connection answers only that connection.
         NotFound if the hold has ended. -->
    <method name="Attach">
      <arg name="state" type="s" direction="out"/>
      <arg name="token" type="t" direction="out"/>
      <arg name="deadline" type="t" direction="out"/>
      <arg name="asked" type="b" direction="out"/>
    </method>

    <!-- waiting, held, at-risk (less than 40% of the lease is left) or lost. -->
    <property name="State" type="s" access="read"/>

    <!-- 0 until it is held. -->
    <property name="Token" type="t" access="read"/>

    <!-- When the owner must stop unless it is renewed, on CLOCK_BOOTTIME. 0 until it is held and on
         other hosts; 2^64-1 if it is persistent. -->
    <property name="Deadline" type="t" access="read">
      <annotation name="org.freedesktop.DBus.Property.EmitsChangedSignal" value="false"/>
    </property>

    <!-- A move or a drain asks the owner to release it in its own time. -->
    <property name="Asked" type="b" access="read"/>

    <property name="LeaseUSec" type="t" access="read">
      <annotation name="org.freedesktop.DBus.Property.EmitsChangedSignal" value="const"/>
    </property>

    <property name="StopAllowanceUSec" type="t" access="read">
      <annotation name="org.freedesktop.DBus.Property.EmitsChangedSignal" value="const"/>
    </property>

    <!-- Not sent when the reply to Acquire says the same. -->
    <signal name="Granted">
      <arg name="token" type="t"/>
      <arg name="deadline" type="t"/>
    </signal>

    <!-- When it is no longer at risk and, with the option "deadlines", for every new deadline. -->
    <signal name="Renewed">
      <arg name="deadline" type="t"/>
    </signal>

    <signal name="AtRisk">
      <arg name="deadline" type="t"/>
    </signal>

    <signal name="Asked"/>

    <!-- Final. The reason is expired, revoked, timeout, ttl, or released (by another connection). -->
    <signal name="Lost">
      <arg name="reason" type="s"/>
    </signal>
  </interface>
</node>

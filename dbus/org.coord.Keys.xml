<!DOCTYPE node PUBLIC "-//freedesktop//DTD D-BUS Object Introspection 1.0//EN"
  "http://www.freedesktop.org/standards/dbus/1.0/introspect.dtd">
<node>
  <!-- /Keys: a tree of binary values. "a//b/" means "/a/b". org.coord.Lock describes the write and hold
       options. A key's password also guards what is beneath it.

       A stat has:
         version t                               1 when created
         created-revision t, changed-revision t
         created-usec t, changed-usec t          wall clock
         host s, uid u                           who created it
         size t
         has-children b
         protected b                             a password guards it
         ephemeral b
         hold o                                  only if ephemeral
         revision t                              of the whole store, when it was read -->
  <interface name="org.coord.Keys">
    <!-- Exists if it does. Write options, and:
           sequential b   append a rising number of 20 digits to the path, which may end in a slash
           recursive b    create missing parents
           ephemeral b    the key ends with a hold; takes the hold options. Stat gives the hold. -->
    <method name="Create">
      <arg name="path" type="s" direction="in"/>
      <arg name="value" type="ay" direction="in"/>
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="created_path" type="s" direction="out"/>
      <arg name="revision" type="t" direction="out"/>
    </method>

    <!-- Creates an ephemeral key that lasts until every copy of the fd is closed. Options as for Create. -->
    <method name="CreateFd">
      <arg name="path" type="s" direction="in"/>
      <arg name="value" type="ay" direction="in"/>
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="created_path" type="s" direction="out"/>
      <arg name="revision" type="t" direction="out"/>
      <arg name="hold" type="o" direction="out"/>
      <arg name="fd" type="h" direction="out"/>
    </method>

    <!-- Creates what is missing, parents too. Write options, and:
           if-version t   Conflict unless the key has this version (0: it must not exist)
           ephemeral b    as for Create, if the call creates the key -->
    <method name="Set">
      <arg name="path" type="s" direction="in"/>
      <arg name="value" type="ay" direction="in"/>
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="revision" type="t" direction="out"/>
    </method>

    <method name="SetString">
      <arg name="path" type="s" direction="in"/>
      <arg name="value" type="s" direction="in"/>
      <arg name="revision" type="t" direction="out"/>
    </method>

    <!-- Options: stale b (answer from this host's replica, with or without a majority). -->
    <method name="Get">
      <arg name="path" type="s" direction="in"/>
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="value" type="ay" direction="out"/>
      <arg name="stat" type="a{sv}" direction="out"/>
    </method>

    <!-- InvalidArgs if the value is not text. -->
    <method name="GetString">
      <arg name="path" type="s" direction="in"/>
      <arg name="value" type="s" direction="out"/>
    </method>

    <!-- Options: stale b. -->
    <method name="Stat">
      <arg name="path" type="s" direction="in"/>
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="stat" type="a{sv}" direction="out"/>
    </method>

    <!-- Write options, if-version t, and recursive b (also delete what is beneath it). -->
    <method name="Delete">
      <arg name="path" type="s" direction="in"/>
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="revision" type="t" direction="out"/>
    </method>

    <!-- The full paths of a key's children, in name order. "next" is empty on the last page. Options:
           recursive b   all descendants, parents first
           after s       "next" of the previous page
           limit u       at most so many (default and most: 1000); a page also ends at about 1 MiB
           stale b -->
    <method name="List">
      <arg name="path" type="s" direction="in"/>
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="paths" type="as" direction="out"/>
      <arg name="next" type="s" direction="out"/>
      <arg name="revision" type="t" direction="out"/>
    </method>

    <!-- Like List, with the value and stat of each. -->
    <method name="ListValues">
      <arg name="path" type="s" direction="in"/>
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="keys" type="a(saya{sv})" direction="out"/>
      <arg name="next" type="s" direction="out"/>
      <arg name="revision" type="t" direction="out"/>
    </method>

    <!-- All or nothing. Each operation is a type, a path, a value and options:
           create   sequential, recursive, ephemeral, if-token
           set      if-version, ephemeral, if-token
           delete   if-version, recursive, if-token
           check    if-version, if-token; changes nothing
         The call takes the write options and, for its ephemeral keys, the hold options. It returns a path
         for each create and a hold for each ephemeral key made, in order. A check needs no permission,
         but a transaction of nothing else needs org.coord.write, since it goes through the log. -->
    <method name="Transact">
      <arg name="operations" type="a(ssaya{sv})" direction="in"/>
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="revision" type="t" direction="out"/>
      <arg name="created_paths" type="as" direction="out"/>
      <arg name="holds" type="ao" direction="out"/>
    </method>

    <!-- An empty password removes it. Takes the write options; "password" there is the old one. -->
    <method name="SetPassword">
      <arg name="path" type="s" direction="in"/>
      <arg name="password" type="s" direction="in"/>
      <arg name="options" type="a{sv}" direction="in"/>
    </method>

    <!-- The key need not exist. Events come as org.coord.Watch.Event, and are those after "revision".
         Options: recursive b (also its subtree); initial, after-revision and stale as for Cluster.Watch. -->
    <method name="Watch">
      <arg name="path" type="s" direction="in"/>
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="watch" type="o" direction="out"/>
      <arg name="revision" type="t" direction="out"/>
    </method>
  </interface>
</node>

<?xml version="1.0" encoding="utf-8"?>
<service>
  <short>coord</short>
  <description>Links between the hosts of a coord cluster (TCP), and their multicast discovery (UDP).</description>
  <port protocol="tcp" port="23790"/>
  <port protocol="udp" port="23790"/>
</service>

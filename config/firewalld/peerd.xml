<?xml version="1.0" encoding="utf-8"?>
<service>
  <short>peerd</short>
  <description>Lets nearby machines find this one by mDNS and hold encrypted sessions with it.</description>
  <port protocol="tcp" port="21421"/>
  <port protocol="udp" port="21421"/>
  <include service="mdns"/>
</service>

<?xml version="1.0" encoding="UTF-8"?>
<!-- A participant that, once started, announces itself only in answer to a new one. -->
<profiles xmlns="http://www.eprosima.com">
  <participant profile_name="quiet" is_default_profile="true">
    <rtps>
      <builtin>
        <discovery_config>
          <leaseDuration><sec>7200</sec></leaseDuration>
          <leaseAnnouncement><sec>3600</sec></leaseAnnouncement>
        </discovery_config>
      </builtin>
    </rtps>
  </participant>
</profiles>

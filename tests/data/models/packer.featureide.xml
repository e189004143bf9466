<?xml version="1.0" encoding="UTF-8" standalone="no"?>
<featureModel>
  <struct>
    <and abstract="true" mandatory="true" name="packer">
      <alt abstract="true" mandatory="true" name="method">
        <description>How to pack</description>
        <feature name="fast"/>
        <and name="best">
          <feature name="long-range"/>
        </and>
      </alt>
      <or name="check">
        <feature name="crc"/>
        <feature name="sha"/>
      </or>
    </and>
  </struct>
  <constraints>
    <rule><imp><var>fast</var><not><var>sha</var></not></imp></rule>
  </constraints>
</featureModel>

<!DOCTYPE qgis PUBLIC 'http://mrcc.com/qgis.dtd' 'SYSTEM'>
<qgis version="3.22.0" styleCategories="Symbology|Fields">
  <renderer-v2 type="RuleRenderer">
    <rules key="root">
      <rule key="0" symbol="0" label="Unknown" filter="percent IS NULL"/>
      <rule key="1" symbol="1" label="0 to 0.5%" filter="percent &gt; 0 AND percent &lt;= 0.5"/>
      <rule key="2" symbol="2" label="0.5 to 2%" filter="percent &gt; 0.5 AND percent &lt;= 2"/>
      <rule key="3" symbol="3" label="2 to 5%" filter="percent &gt; 2 AND percent &lt;= 5"/>
      <rule key="4" symbol="4" label="5 to 10%" filter="percent &gt; 5 AND percent &lt;= 10"/>
      <rule key="5" symbol="5" label="Over 10%" filter="percent &gt; 10"/>
    </rules>
    <symbols>
      <symbol name="0" type="fill" alpha="1">
        <layer class="SimpleFill" enabled="1">
          <Option type="Map">
            <Option name="style" type="QString" value="b_diagonal"/>
            <Option name="color" type="QString" value="119,119,136,255"/>
            <Option name="outline_color" type="QString" value="0,0,0,0"/>
            <Option name="outline_width" type="QString" value="0.5"/>
            <Option name="outline_width_unit" type="QString" value="MM"/>
          </Option>
        </layer>
      </symbol>
      <symbol name="1" type="fill" alpha="1">
        <layer class="SimpleFill" enabled="1">
          <Option type="Map">
            <Option name="style" type="QString" value="solid"/>
            <Option name="color" type="QString" value="255,243,176,180"/>
            <Option name="outline_color" type="QString" value="0,0,0,0"/>
            <Option name="outline_width" type="QString" value="0.5"/>
            <Option name="outline_width_unit" type="QString" value="MM"/>
          </Option>
        </layer>
      </symbol>
      <symbol name="2" type="fill" alpha="1">
        <layer class="SimpleFill" enabled="1">
          <Option type="Map">
            <Option name="style" type="QString" value="solid"/>
            <Option name="color" type="QString" value="254,196,79,180"/>
            <Option name="outline_color" type="QString" value="0,0,0,0"/>
            <Option name="outline_width" type="QString" value="0.5"/>
            <Option name="outline_width_unit" type="QString" value="MM"/>
          </Option>
        </layer>
      </symbol>
      <symbol name="3" type="fill" alpha="1">
        <layer class="SimpleFill" enabled="1">
          <Option type="Map">
            <Option name="style" type="QString" value="solid"/>
            <Option name="color" type="QString" value="248,130,30,180"/>
            <Option name="outline_color" type="QString" value="0,0,0,0"/>
            <Option name="outline_width" type="QString" value="0.5"/>
            <Option name="outline_width_unit" type="QString" value="MM"/>
          </Option>
        </layer>
      </symbol>
      <symbol name="4" type="fill" alpha="1">
        <layer class="SimpleFill" enabled="1">
          <Option type="Map">
            <Option name="style" type="QString" value="solid"/>
            <Option name="color" type="QString" value="215,48,31,180"/>
            <Option name="outline_color" type="QString" value="0,0,0,0"/>
            <Option name="outline_width" type="QString" value="0.5"/>
            <Option name="outline_width_unit" type="QString" value="MM"/>
          </Option>
        </layer>
      </symbol>
      <symbol name="5" type="fill" alpha="1">
        <layer class="SimpleFill" enabled="1">
          <Option type="Map">
            <Option name="style" type="QString" value="solid"/>
            <Option name="color" type="QString" value="127,0,0,180"/>
            <Option name="outline_color" type="QString" value="0,0,0,0"/>
            <Option name="outline_width" type="QString" value="0.5"/>
            <Option name="outline_width_unit" type="QString" value="MM"/>
          </Option>
        </layer>
      </symbol>
    </symbols>
  </renderer-v2>
  <aliases>
    <alias field="count" name="Landslides"/>
    <alias field="area_m2" name="Landslide area (m²)"/>
    <alias field="percent" name="Share of examined ground (%)"/>
  </aliases>
</qgis>

<!DOCTYPE qgis PUBLIC 'http://mrcc.com/qgis.dtd' 'SYSTEM'>
<qgis version="3.22.0" styleCategories="Symbology|Fields">
  <renderer-v2 type="categorizedSymbol" attr="status">
    <categories>
      <category value="done" label="Examined" symbol="0" render="true"/>
      <category value="failed" label="Failed: not examined" symbol="1" render="true"/>
      <category value="cloud" label="Cloud, shadow or snow: not examined" symbol="2" render="true"/>
    </categories>
    <symbols>
      <symbol name="0" type="fill" alpha="1">
        <layer class="SimpleFill" enabled="1">
          <Option type="Map">
            <Option name="style" type="QString" value="no"/>
            <Option name="color" type="QString" value="0,0,0,0"/>
            <Option name="outline_color" type="QString" value="0,160,120,255"/>
            <Option name="outline_width" type="QString" value="0.4"/>
            <Option name="outline_width_unit" type="QString" value="MM"/>
          </Option>
        </layer>
      </symbol>
      <symbol name="1" type="fill" alpha="1">
        <layer class="SimpleFill" enabled="1">
          <Option type="Map">
            <Option name="style" type="QString" value="b_diagonal"/>
            <Option name="color" type="QString" value="200,0,0,255"/>
            <Option name="outline_color" type="QString" value="200,0,0,255"/>
            <Option name="outline_width" type="QString" value="0.4"/>
            <Option name="outline_width_unit" type="QString" value="MM"/>
          </Option>
        </layer>
      </symbol>
      <symbol name="2" type="fill" alpha="1">
        <layer class="SimpleFill" enabled="1">
          <Option type="Map">
            <Option name="style" type="QString" value="f_diagonal"/>
            <Option name="color" type="QString" value="140,120,220,255"/>
            <Option name="outline_color" type="QString" value="140,120,220,255"/>
            <Option name="outline_width" type="QString" value="0.4"/>
            <Option name="outline_width_unit" type="QString" value="MM"/>
          </Option>
        </layer>
      </symbol>
    </symbols>
  </renderer-v2>
  <aliases>
    <alias field="scene" name="Scene"/>
    <alias field="status" name="Status"/>
    <alias field="cause" name="Cause"/>
    <alias field="area_km2" name="Area (km²)"/>
    <alias field="pixel_m" name="Pixel size (m)"/>
    <alias field="landslides" name="Landslides"/>
  </aliases>
</qgis>

<!DOCTYPE qgis PUBLIC 'http://mrcc.com/qgis.dtd' 'SYSTEM'>
<qgis version="3.22.0" styleCategories="Symbology|Fields">
  <!-- A verdict of the review outranks the confidence. A layer may lack either field. -->
  <renderer-v2 type="graduatedSymbol" graduatedMethod="GraduatedColor"
    attr="CASE WHEN attribute('review') ILIKE 'kept' THEN 2 WHEN attribute('review') ILIKE 'rejected' THEN 3 ELSE coalesce(attribute('confidence'), 1) END">
    <ranges>
      <range lower="0" upper="0.4" label="Under 0.4" symbol="0" render="true"/>
      <range lower="0.4" upper="0.6" label="0.4 to 0.6" symbol="1" render="true"/>
      <range lower="0.6" upper="0.8" label="0.6 to 0.8" symbol="2" render="true"/>
      <range lower="0.8" upper="1" label="0.8 and over" symbol="3" render="true"/>
      <range lower="1.5" upper="2.5" label="Kept" symbol="4" render="true"/>
      <range lower="2.5" upper="3.5" label="Rejected" symbol="5" render="true"/>
    </ranges>
    <symbols>
      <symbol name="0" type="fill" alpha="1">
        <layer class="SimpleFill" enabled="1">
          <Option type="Map">
            <Option name="style" type="QString" value="no"/>
            <Option name="color" type="QString" value="0,0,0,0"/>
            <Option name="outline_color" type="QString" value="0,229,255,255"/>
            <Option name="outline_width" type="QString" value="0.3"/>
            <Option name="outline_width_unit" type="QString" value="MM"/>
          </Option>
        </layer>
      </symbol>
      <symbol name="1" type="fill" alpha="1">
        <layer class="SimpleFill" enabled="1">
          <Option type="Map">
            <Option name="style" type="QString" value="no"/>
            <Option name="color" type="QString" value="0,0,0,0"/>
            <Option name="outline_color" type="QString" value="255,234,0,255"/>
            <Option name="outline_width" type="QString" value="0.4"/>
            <Option name="outline_width_unit" type="QString" value="MM"/>
          </Option>
        </layer>
      </symbol>
      <symbol name="2" type="fill" alpha="1">
        <layer class="SimpleFill" enabled="1">
          <Option type="Map">
            <Option name="style" type="QString" value="no"/>
            <Option name="color" type="QString" value="0,0,0,0"/>
            <Option name="outline_color" type="QString" value="255,145,0,255"/>
            <Option name="outline_width" type="QString" value="0.5"/>
            <Option name="outline_width_unit" type="QString" value="MM"/>
          </Option>
        </layer>
      </symbol>
      <symbol name="3" type="fill" alpha="1">
        <layer class="SimpleFill" enabled="1">
          <Option type="Map">
            <Option name="style" type="QString" value="no"/>
            <Option name="color" type="QString" value="0,0,0,0"/>
            <Option name="outline_color" type="QString" value="255,23,68,255"/>
            <Option name="outline_width" type="QString" value="0.6"/>
            <Option name="outline_width_unit" type="QString" value="MM"/>
          </Option>
        </layer>
      </symbol>
      <symbol name="4" type="fill" alpha="1">
        <layer class="SimpleFill" enabled="1">
          <Option type="Map">
            <Option name="style" type="QString" value="no"/>
            <Option name="color" type="QString" value="0,0,0,0"/>
            <Option name="outline_color" type="QString" value="0,230,118,255"/>
            <Option name="outline_width" type="QString" value="0.5"/>
            <Option name="outline_width_unit" type="QString" value="MM"/>
          </Option>
        </layer>
      </symbol>
      <symbol name="5" type="fill" alpha="1">
        <layer class="SimpleFill" enabled="1">
          <Option type="Map">
            <Option name="style" type="QString" value="no"/>
            <Option name="color" type="QString" value="0,0,0,0"/>
            <Option name="outline_color" type="QString" value="190,190,190,255"/>
            <Option name="outline_style" type="QString" value="dot"/>
            <Option name="outline_width" type="QString" value="0.5"/>
            <Option name="outline_width_unit" type="QString" value="MM"/>
          </Option>
        </layer>
      </symbol>
    </symbols>
  </renderer-v2>
  <aliases>
    <alias field="id" name="Number"/>
    <alias field="class" name="Class"/>
    <alias field="confidence" name="Confidence"/>
    <alias field="area_m2" name="Area (m²)"/>
    <alias field="length_m" name="Length (m)"/>
    <alias field="width_m" name="Width (m)"/>
    <alias field="lon" name="Longitude"/>
    <alias field="lat" name="Latitude"/>
    <alias field="scene" name="Scene"/>
    <alias field="model" name="Model"/>
    <alias field="date" name="Date"/>
    <alias field="review" name="Review"/>
    <alias field="change" name="Change"/>
    <alias field="new_m2" name="New area (m²)"/>
    <alias field="slope_deg" name="Slope (°)"/>
    <alias field="aspect_deg" name="Aspect (°)"/>
    <alias field="top_m" name="Top (m)"/>
    <alias field="toe_m" name="Toe (m)"/>
  </aliases>
  <!-- The user is sure of a landslide that they draw. -->
  <defaults>
    <default field="confidence" expression="1" applyOnUpdate="0"/>
  </defaults>
</qgis>

{%- macro identity(suffix, name) -%}
IDENTIFIER="{{ OWN }}{{ suffix }}" LAST-CHANGE="{{ now }}" LONG-NAME="{{ name }}"
{%- endmacro -%}

{%- macro attribute(kind, suffix, name) -%}
<ATTRIBUTE-DEFINITION-{{ kind }} {{ identity(suffix, name) }}{% if kind == "ENUMERATION" %} MULTI-VALUED="false"{% endif %}>
              <TYPE><DATATYPE-DEFINITION-{{ kind }}-REF>{{ OWN }}{{ kind }}</DATATYPE-DEFINITION-{{ kind }}-REF></TYPE>
            </ATTRIBUTE-DEFINITION-{{ kind }}>
{%- endmacro -%}

{%- macro definition(kind, suffix) -%}
<DEFINITION><ATTRIBUTE-DEFINITION-{{ kind }}-REF>{{ OWN }}{{ suffix }}</ATTRIBUTE-DEFINITION-{{ kind }}-REF></DEFINITION>
{%- endmacro -%}

<?xml version="1.0" encoding="UTF-8"?>
<REQ-IF xmlns="http://www.omg.org/spec/ReqIF/20110401/reqif.xsd" xmlns:xhtml="http://www.w3.org/1999/xhtml">
  <THE-HEADER>
    <REQ-IF-HEADER IDENTIFIER="{{ OWN }}header">
      <COMMENT>{{ report.target.program }} {{ report.target.ending() }}
        {%- if let Some(build) = report.target.build_id %}; build {{ build }}{% endif %}
        {%- if let Some(error) = report.error %}; {{ error }}{% endif %}
        {%- for stub in report.stubs %}; {{ prose::stub(stub) }}{% endfor %}
        {%- for note in report.notes %}; {{ note }}{% endfor -%}
      </COMMENT>
      <CREATION-TIME>{{ now }}</CREATION-TIME>
      <REQ-IF-TOOL-ID>{{ prose::GENERATOR }}</REQ-IF-TOOL-ID>
      <REQ-IF-VERSION>1.0</REQ-IF-VERSION>
      <SOURCE-TOOL-ID>{{ prose::GENERATOR }}</SOURCE-TOOL-ID>
      <TITLE>Verification of {{ report.target.program }}</TITLE>
    </REQ-IF-HEADER>
  </THE-HEADER>
  <CORE-CONTENT>
    <REQ-IF-CONTENT>
      <DATATYPES>
        <DATATYPE-DEFINITION-STRING {{ identity("STRING", "String") }} MAX-LENGTH="32000"/>
        <DATATYPE-DEFINITION-XHTML {{ identity("XHTML", "Rich text") }}/>
        <DATATYPE-DEFINITION-BOOLEAN {{ identity("BOOLEAN", "Boolean") }}/>
        <DATATYPE-DEFINITION-ENUMERATION {{ identity("ENUMERATION", "Verdict") }}>
          <SPECIFIED-VALUES>
            {%- for verdict in VERDICTS %}
            <ENUM-VALUE {{ identity(verdict, verdict) }}>
              <PROPERTIES><EMBEDDED-VALUE KEY="{{ loop.index0 }}" OTHER-CONTENT="{{ verdict }}"/></PROPERTIES>
            </ENUM-VALUE>
            {%- endfor %}
          </SPECIFIED-VALUES>
        </DATATYPE-DEFINITION-ENUMERATION>
      </DATATYPES>
      <SPEC-TYPES>
        <SPEC-OBJECT-TYPE {{ identity("requirement", "Requirement") }}>
          <SPEC-ATTRIBUTES>
            {{ attribute("STRING", "id", "ReqIF.ForeignID") }}
            {{ attribute("STRING", "title", "ReqIF.Name") }}
            {{ attribute("XHTML", "text", "ReqIF.Text") }}
            {{ attribute("ENUMERATION", "verdict", "Verdict") }}
            {{ attribute("BOOLEAN", "suspect", "Suspect") }}
            {{ attribute("STRING", "run", "Run") }}
            {{ attribute("XHTML", "evidence", "Evidence") }}
          </SPEC-ATTRIBUTES>
        </SPEC-OBJECT-TYPE>
        <SPEC-RELATION-TYPE {{ identity("parent", "is part of") }}/>
        <SPECIFICATION-TYPE {{ identity("document", "Verification report") }}/>
      </SPEC-TYPES>
      <SPEC-OBJECTS>
        {%- for object in objects %}
        {%- let requirement = object.requirement %}
        <SPEC-OBJECT IDENTIFIER="{{ object.identifier }}" LAST-CHANGE="{{ now }}">
          <VALUES>
            <ATTRIBUTE-VALUE-STRING THE-VALUE="{{ requirement.id }}">
              {{ definition("STRING", "id") }}
            </ATTRIBUTE-VALUE-STRING>
            {%- if !requirement.title.is_empty() %}
            <ATTRIBUTE-VALUE-STRING THE-VALUE="{{ requirement.title }}">
              {{ definition("STRING", "title") }}
            </ATTRIBUTE-VALUE-STRING>
            {%- endif %}
            <ATTRIBUTE-VALUE-XHTML>
              {{ definition("XHTML", "text") }}
              <THE-VALUE><xhtml:div>{{ object.text() }}</xhtml:div></THE-VALUE>
            </ATTRIBUTE-VALUE-XHTML>
            <ATTRIBUTE-VALUE-ENUMERATION>
              {{ definition("ENUMERATION", "verdict") }}
              <VALUES><ENUM-VALUE-REF>{{ OWN }}{{ requirement.verdict }}</ENUM-VALUE-REF></VALUES>
            </ATTRIBUTE-VALUE-ENUMERATION>
            <ATTRIBUTE-VALUE-BOOLEAN THE-VALUE="{{ requirement.suspect.is_some() }}">
              {{ definition("BOOLEAN", "suspect") }}
            </ATTRIBUTE-VALUE-BOOLEAN>
            <ATTRIBUTE-VALUE-STRING THE-VALUE="{{ run }}">
              {{ definition("STRING", "run") }}
            </ATTRIBUTE-VALUE-STRING>
            {%- if requirement.verdict != Verdict::Unlinked %}
            <ATTRIBUTE-VALUE-XHTML>
              {{ definition("XHTML", "evidence") }}
              <THE-VALUE><xhtml:div><xhtml:pre>{{ prose::findings(requirement) }}</xhtml:pre></xhtml:div></THE-VALUE>
            </ATTRIBUTE-VALUE-XHTML>
            {%- endif %}
          </VALUES>
          <TYPE><SPEC-OBJECT-TYPE-REF>{{ OWN }}requirement</SPEC-OBJECT-TYPE-REF></TYPE>
        </SPEC-OBJECT>
        {%- endfor %}
      </SPEC-OBJECTS>
      <SPEC-RELATIONS>
        {%- for (child, parent) in self.relations() %}
        <SPEC-RELATION IDENTIFIER="{{ OWN }}link-{{ loop.index }}" LAST-CHANGE="{{ now }}">
          <SOURCE><SPEC-OBJECT-REF>{{ child }}</SPEC-OBJECT-REF></SOURCE>
          <TARGET><SPEC-OBJECT-REF>{{ parent }}</SPEC-OBJECT-REF></TARGET>
          <TYPE><SPEC-RELATION-TYPE-REF>{{ OWN }}parent</SPEC-RELATION-TYPE-REF></TYPE>
        </SPEC-RELATION>
        {%- endfor %}
      </SPEC-RELATIONS>
      <SPECIFICATIONS>
        <SPECIFICATION {{ identity("results", "Verification results") }}>
          <TYPE><SPECIFICATION-TYPE-REF>{{ OWN }}document</SPECIFICATION-TYPE-REF></TYPE>
          <CHILDREN>
            {%- for object in objects %}
            <SPEC-HIERARCHY IDENTIFIER="{{ OWN }}row-{{ loop.index }}" LAST-CHANGE="{{ now }}">
              <OBJECT><SPEC-OBJECT-REF>{{ object.identifier }}</SPEC-OBJECT-REF></OBJECT>
            </SPEC-HIERARCHY>
            {%- endfor %}
          </CHILDREN>
        </SPECIFICATION>
      </SPECIFICATIONS>
    </REQ-IF-CONTENT>
  </CORE-CONTENT>
</REQ-IF>


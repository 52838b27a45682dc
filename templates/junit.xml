{%- let (tests, failures, skipped) = self.counts() -%}
<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="reqprobe" tests="{{ tests }}" failures="{{ failures }}" errors="0" skipped="{{ skipped }}" time="0">
  <testsuite name="{% if report.target.program.is_empty() %}reqprobe{% else %}{{ report.target.program }}{% endif %}" tests="{{ tests }}" failures="{{ failures }}" errors="0" skipped="{{ skipped }}" time="0"
    {%- if let Some(run) = report.run %} timestamp="{{ run.started.trim_end_matches('Z') }}"{% endif %}>
    {%- let properties = self.properties() %}
    {%- if !properties.is_empty() %}
    <properties>
      {%- for (name, value) in properties %}
      <property name="{{ name }}" value="{{ value }}"/>
      {%- endfor %}
    </properties>
    {%- endif %}
    {%- for requirement in report.requirements %}
    <testcase classname="requirements" name="{{ prose::name(requirement) }}" time="0"
      {%- if let Some(place) = requirement.written %} file="{{ place.file }}" line="{{ place.line }}"{% endif %}>
      {%- if let Some(objection) = report.objection(requirement) %}
      <failure type="{{ objection }}" message="{{ prose::complaint(report, requirement).unwrap_or_default() }}">{{ prose::findings(requirement) }}</failure>
      {%- else if requirement.verdict == Verdict::Unlinked %}
      <skipped message="{{ prose::UNLINKED }}"/>
      {%- else %}
      <system-out>{{ prose::findings(requirement) }}</system-out>
      {%- endif %}
      <properties>
        <property name="requirement" value="{{ requirement.id }}"/>
        {%- if !requirement.parents.is_empty() %}
        <property name="parent_requirements" value="{{ requirement.parents.join(", ") }}"/>
        {%- endif %}
        {%- if !requirement.tests.is_empty() %}
        <property name="exercised_by" value="{{ requirement.tests.join(", ") }}"/>
        {%- endif %}
      </properties>
    </testcase>
    {%- endfor %}
    {%- if let Some(first) = faults.first() %}
    <testcase classname="run" name="the run" time="0">
      <failure type="run" message="{{ first }}">{{ faults.join("\n") }}</failure>
    </testcase>
    {%- endif %}
    <system-out>
      {%- for stub in report.stubs %}{{ prose::stub(stub) }}{{ "\n" }}{% endfor %}
      {%- for note in report.notes %}{{ note }}{{ "\n" }}{% endfor -%}
    </system-out>
    <system-err>{{ faults.join("\n") }}</system-err>
  </testsuite>
</testsuites>


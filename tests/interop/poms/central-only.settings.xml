<!-- Some POMs name further repositories. Everything that the tests need is on Maven Central. -->
<settings>
  <mirrors>
    <mirror>
      <id>central-only</id>
      <mirrorOf>*,!central</mirrorOf>
      <url>file:///nonexistent</url>
    </mirror>
  </mirrors>
</settings>

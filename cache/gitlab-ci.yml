# Copy this and warm to ci/stack/, and add to .gitlab-ci.yml:
#
#   include: ci/stack/gitlab-ci.yml
#
# Keep STACK_SIGNING_KEY and the remote's login in protected, masked variables. A pipeline that lacks them only reads.
stack-warm:
  stage: .pre
  variables:
    STACK_WARM_JUNIT: stack-warm.xml
  script:
    - sh ci/stack/warm --all-lanes
  artifacts:
    when: always
    reports:
      junit: stack-warm.xml

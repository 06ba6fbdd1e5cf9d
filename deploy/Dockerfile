# From the project's root: docker build -f deploy/Dockerfile -t schedapp .
FROM python:3.13-slim

RUN --mount=type=bind,target=/source \
    pip install --no-cache-dir --constraint /source/constraints.txt '/source[postgres,oidc]' \
    && useradd --create-home --uid 10001 schedapp \
    && install -d -m 700 -o schedapp /var/lib/schedapp

USER schedapp
ENV SCHEDAPP_HOME=/var/lib/schedapp
VOLUME /var/lib/schedapp
EXPOSE 8000

# Start it with --init, so that what jobs leave behind is reaped.
ENTRYPOINT ["schedapp"]
CMD ["up", "--host", "0.0.0.0"]

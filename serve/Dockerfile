# The endpoint alone. From the repository's root:
#   docker build --file serve/Dockerfile --tag routerlab .
#   docker run --publish 127.0.0.1:8323:8323 --env ROUTERLAB_TOKEN --stop-timeout 600 \
#     --volume ./router:/etc/routerlab:ro --volume routerlab:/var/lib/routerlab routerlab
# It listens on every interface, so the config needs `auth_token_env: ROUTERLAB_TOKEN`.
FROM python:3.14-slim

COPY . /opt/routerlab/source
RUN python -m venv /opt/routerlab/.venv \
    && /opt/routerlab/.venv/bin/pip install --no-cache-dir \
        --constraint /opt/routerlab/source/requirements.lock /opt/routerlab/source/serve

# The only place that is written to. The encoder's weights and the records go under HOME.
RUN mkdir -p /var/lib/routerlab && chown 10001:10001 /var/lib/routerlab
ENV HOME=/var/lib/routerlab
VOLUME /var/lib/routerlab

USER 10001:10001
EXPOSE 8323
# No shell stands in between, so SIGTERM reaches the endpoint and running streams finish.
ENTRYPOINT ["/opt/routerlab/.venv/bin/python", "-m", "routerlab.serve", "--host", "0.0.0.0"]
CMD ["/etc/routerlab"]
